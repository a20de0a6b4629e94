"""The `thalweg` command as a process of its own, and `python -m thalweg`."""

import gc
import sys


def run() -> int:
    """Run the command, and give its exit status."""
    # Modules live as long as the process does. Searching them for garbage, while the command's own
    # load and again on the way out, would only slow a short command.
    gc.disable()
    from thalweg.cli import main

    gc.freeze()
    gc.enable()
    status = main()
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(run())
