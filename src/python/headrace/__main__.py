"""The `headrace` command, which hands over to the native program beside this file."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which exec would pass on.
    os.execv(Path(__file__).parent / "bin/headrace", ["headrace", *sys.argv[1:]])


if __name__ == "__main__":
    main()
