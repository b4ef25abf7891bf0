from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and for type checking count too. A failure lists the circle."""
    graph = grimp.build_graph("wardwatch", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "wardwatch.cli.main" in list(TopologicalSorter(imports).static_order())
