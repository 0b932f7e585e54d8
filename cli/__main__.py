def run() -> None:
    try:
        from cli.main import main  # Takes a moment, in which Ctrl-C should print no traceback.
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    main(prog_name="paidonce")


if __name__ == "__main__":
    run()
