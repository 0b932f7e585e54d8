"""Starts the `paidonce` command."""

import gc
import sys
from importlib import import_module


def _import_structlog() -> None:
    """Import structlog with rich hidden. It would load 7 MB, for tracebacks that we never print."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        import_module("structlog")
        del sys.modules["rich"]


def run() -> None:
    # What the imports make lives for good. Frozen, it is not searched for garbage again, neither
    # here nor by a forked web process in the middle of a burst.
    gc.disable()
    try:
        _import_structlog()
        from cli.main import main  # Takes a moment, in which Ctrl-C should print no traceback.
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    gc.freeze()
    gc.enable()
    main(prog_name="paidonce")


if __name__ == "__main__":
    run()
