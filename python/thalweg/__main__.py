"""The `thalweg` command as a process of its own, and `python -m thalweg`."""

import gc
import sys


def run() -> int:
    """Run the command, and give its exit status."""
    # Modules live as long as the process does. Searching them for garbage, while they load and
    # again on the way out, would be a sixth of a short command's time.
    gc.disable()
    from thalweg.cli import main

    gc.freeze()
    gc.enable()
    status = main()
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(run())
