"""Starts the `paidonce` command."""

import gc


def run() -> None:
    # What the imports make lives for good. Frozen, it is not searched for garbage again, neither
    # here nor by a forked web process in the middle of a burst.
    gc.disable()
    try:
        from cli.main import main  # Takes a moment, in which Ctrl-C should print no traceback.
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    gc.freeze()
    gc.enable()
    main(prog_name="paidonce")


if __name__ == "__main__":
    run()
