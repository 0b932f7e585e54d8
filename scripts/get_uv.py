"""Install uv into a folder, with nothing but Python: Debian's comes without pip and venv."""

import hashlib
import importlib.util
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

PIP_URL = (
    "https://files.pythonhosted.org/packages/44/3c/"
    "d717024885424591d5376220b5e836c2d5293ce2011523c9de23ff7bf068/pip-25.3-py3-none-any.whl"
)
PIP_SHA256 = "9655943313a94722b7774661c21049070f6bbb0a1516bf02f7c8d5d9201514cd"


def fetch_pip(folder: Path) -> Path:
    with urllib.request.urlopen(PIP_URL, timeout=60) as response:
        content = response.read()
    if hashlib.sha256(content).hexdigest() != PIP_SHA256:
        sys.exit("The pip that was downloaded is not the one expected.")
    wheel = folder / "pip.whl"
    wheel.write_bytes(content)
    return wheel / "pip"


with tempfile.TemporaryDirectory() as scratch:
    pip = ["-m", "pip"] if importlib.util.find_spec("pip") else [str(fetch_pip(Path(scratch)))]
    install = ["install", "--quiet", "--upgrade", "--target", sys.argv[1], "uv>=0.13"]
    sys.exit(subprocess.run([sys.executable, *pip, *install]).returncode)
