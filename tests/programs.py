"""The system's programs. One that is absent, or lacks a part that the tests use, skips them.

No trial involves the package, so that a fault in the package never passes for a missing part.
"""

import shutil
import subprocess
import tempfile
from functools import cache

import pytest

_C = """printf '#include <math.h>\\n#include <stdio.h>\\nint main(int n, char **_) { return sqrt(n) < 1; }' >a.c"""
_EVE = "printf '%%YAML 1.1\\n---\\noutputs: [eve-log: {enabled: yes, types: [flow]}]' >a.yaml"

# Shell commands that succeed where the program is whole. Any other program only has to start.
_TRIALS = {
    "arm-none-eabi-gcc": f"{_C}; arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16"
    " --specs=nano.specs -nostartfiles -e main a.c -lm && arm-none-eabi-size a.out",
    "cc": f"{_C}; cc a.c -lm && ./a.out",
    "dump2dcm": "echo '(0008,0016) UI =CTImageStorage' >a && dump2dcm +te a a.dcm 2>said && ! grep dictionary said",
    "gcc": f"{_C}; gcc -fsanitize=address,undefined a.c -lm && ./a.out && nm a.out && size a.out",
    "java": "java -version",
    "openssl": "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a -keyout a -out b",
    "qemu-system-arm": "qemu-system-arm -M help | grep mps2-an386",
    "setpriv": "setpriv --bounding-set=-all,+net_raw --no-new-privs true",
    "suricata": f"{_EVE}; suricata -T -c a.yaml -l . -S /dev/null",
    "tshark": "tshark --version",
}
_COULD_NOT_START = (126, 127)  # as the shell and the loader of shared libraries report it


def need(name, trial=None):
    """The program's path. `trial` is a shell command that must succeed too, in an empty folder."""
    path = shutil.which(name) or pytest.skip(f"{name} is not installed")
    if fault := _fault(name, trial or _TRIALS.get(name)):
        pytest.skip(f"{name} is only partly installed, or may not run here: {fault}")
    return path


@cache
def _fault(name, trial):
    command = trial or f"{name} --version"
    with tempfile.TemporaryDirectory() as folder:
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, shell=True, cwd=folder, text=True, errors="replace", check=False, **streams)
    failed = done.returncode if trial else done.returncode in _COULD_NOT_START
    return failed and (" ".join(done.stdout.split())[:300] or f"`{command}` failed")
