"""Installing as a user would, outside the checkout. Needs root, a package index, and Pythons that any user may run."""

import json
import os
import pwd
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from wardwatch.compile_cache import cache_root
from wardwatch.simulation import Settings, simulate

pytestmark = pytest.mark.slow

REPOSITORY = Path(__file__).parents[1]
HEAVY = ("torch", "tensorflow", "jax", "nvidia", "cuda", "cupy", "triton", "xgboost", "dask", "distributed", "onnx")
SERVERS = ("fastapi", "starlette", "uvicorn", "flask", "tornado", "aiohttp", "django")


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module", params=["3.11", "3.13"])
def site(request, program):
    """A folder with an environment that holds the dependencies, installed with no index from a folder of wheels."""
    folders = os.environ.get("WARDWATCH_PYTHONS", "")
    python = shutil.which(f"python{request.param}", path=folders)
    if not python or os.geteuid():
        pytest.skip("needs root, and WARDWATCH_PYTHONS to list folders with python3.11 and python3.13")
    program(python, f"{python} -c 'import ensurepip, venv'")
    program("git", f"git -C {shlex.quote(str(REPOSITORY))} rev-parse")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        run(python, "-m", "venv", folder / "venv")
        pip = folder / "venv/bin/pip"
        run(pip, "wheel", REPOSITORY, "--wheel-dir", folder / "wheels")
        run(pip, "install", "--no-compile", "--no-index", "--find-links", folder / "wheels", "wardwatch")
        simulate(folder / "ward.pcap", Settings(seed=3, devices=8, duration=120, attacks=2, lookalikes=0))
        (folder / "home").mkdir()
        if request.param == "{}.{}".format(*sys.version_info):  # spares a second minute of compiling
            passing = shutil.ignore_patterns("*.tmp*", "runs")  # other tests make and remove these meanwhile
            shutil.copytree(cache_root(), folder / "home/.cache/wardwatch", ignore=passing)
        run("chown", "-R", "nobody", folder / "home")
        yield folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_ordinary_user_detects_from_a_read_only_install(site, source, wardwatch):
    if source == "git":
        run(site / "venv/bin/pip", "install", "--force-reinstall", "--no-deps", f"git+{REPOSITORY.as_uri()}")
    package = next(site.glob("venv/lib/python3.*/site-packages/wardwatch"))
    tracked = run("git", "ls-files", cwd=REPOSITORY / "src/wardwatch").split()
    assert [name for name in tracked if not (package / name).is_file()] == []

    nobody = pwd.getpwnam("nobody")
    as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "env": {"HOME": str(site / "home")}}
    run("test", "!", "-w", package, "-a", "!", "-w", site, **as_user)
    arguments = "detect", site / "ward.pcap", "--format", "eve"
    printed = run(site / "venv/bin/wardwatch", *arguments, cwd=site, **as_user)
    assert printed == wardwatch(*arguments).stdout
    assert sum(json.loads(line)["event_type"] == "alert" for line in printed.splitlines()) >= 2


def test_the_default_install_is_light(site):
    names = [wheel.name.lower() for wheel in (site / "wheels").iterdir()]
    assert any(name.startswith("numba") for name in names)
    assert [name for name in names if name.startswith(HEAVY + SERVERS)] == []
