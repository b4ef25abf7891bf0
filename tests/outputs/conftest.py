import subprocess

import pytest


@pytest.fixture
def certificates(program, tmp_path):
    """A folder with NAME.pem and NAME.key for `server`, `client` and `stranger`. Each is its own authority."""
    for name in ("server", "client", "stranger"):
        options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
        files = f"-subj /CN={name} -keyout {name}.key -out {name}.pem"
        command = [program("openssl"), *options.split(), *files.split()]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    return tmp_path
