"""What a process loads before it does any work."""

import subprocess
import sys
from pathlib import Path

ON_DEMAND = {
    "PIL",
    "alembic",
    "cli.samples",
    "dns.resolver",
    "openpyxl",
    "pygments",
    "python_calamine",
    "rattler",
    "rich",
    "schwifty",
    "segno",
    "xlrd",
    "xlsxwriter",
}

_LIST_MODULES = """
import atexit, sys
from cli.__main__ import run

@atexit.register
def build_the_application():
    from app import create_app
    create_app()
    print(*sys.modules)

sys.argv = ["paidonce", "--help"]
run()
"""


def test_a_started_process_has_none_of_the_libraries_that_few_requests_need():
    root, command = Path(__file__).parents[2], [sys.executable, "-c", _LIST_MODULES]

    printed = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)

    loaded = set(printed.stdout.split())
    assert "blueprints.hooks" in loaded, printed.stderr
    assert loaded & ON_DEMAND == set()
