"""Installs the first release from the git history, and lets it fill a data folder."""

import json
import subprocess
from pathlib import Path
from typing import Any

from chaos.installation import THIS_RELEASE, Installation, Release

COMMIT = "941b9d6b511f74d6d888749c3378086f9a4eef86"

_FILL = THIS_RELEASE.folder / "tests/upgrade/fill_with_sales.py"


def install(folder: Path, uv: str) -> Release:
    """Unpack the release into a new folder, with the dependencies of its own lock file."""
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=THIS_RELEASE.folder)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    options = ["--frozen", "--no-dev", "--no-install-project", "--no-active", "--quiet"]
    subprocess.run(
        [uv, "sync", *options, "--project", folder, "--python", THIS_RELEASE.python], check=True
    )
    return Release(folder, str(folder / ".venv/bin/python"))


def fill(release: Release, installation: Installation, slug: str, sales: int) -> Any:
    """Make the installation's data folder, and return the shop's `api_key` and some `links`."""
    installation.data_dir.mkdir()
    line = [release.python, str(_FILL), str(installation.data_dir), slug, str(sales)]
    environment = installation.environment | {"PYTHONPATH": str(release.folder)}
    printed = subprocess.check_output(line, cwd=release.folder, env=environment)
    return json.loads(printed.splitlines()[-1])
