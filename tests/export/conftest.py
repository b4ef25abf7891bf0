import pytest

from tests.export.models import SORTS, small_model


@pytest.fixture(params=SORTS)
def model(request):
    """Each sort of model in turn."""
    return small_model(request.param)


@pytest.fixture(scope="session")
def _compiler(program):
    program("gcc")
