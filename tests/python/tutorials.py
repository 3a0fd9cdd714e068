"""Follows a tutorial from top to bottom, as its reader would.

A block that starts with a comment that names a file is saved in that file. A shell block is run,
unless it installs packages. A text block must be what the last command printed, but for numbers
with a decimal point, which depend on the machine.

As a program, it follows the named tutorial in the current folder, and prints what that prints.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from manual import ROOT


def follow(name, folder, until=None):
    """Returns the output of each shell block. It stops at the heading `until`."""
    text = (ROOT / f"docs/tutorials/{name}.md").read_text()
    if until:
        text = text[: text.index(f"\n## {until}\n")]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "GLOO_SOCKET_IFNAME": "lo"}
    outputs = []
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "text":
            pattern = re.sub(r"\d+\\\.\d+", lambda _: r"[\d.]+", re.escape(code))
            assert re.search(pattern, outputs[-1]), outputs[-1]
        elif language != "sh":
            with (folder / re.match(r"(?:#|//) ([\w.]+)", code)[1]).open("a") as file:
                file.write(code)
        elif not code.startswith("pip install"):
            run = subprocess.run(
                ["bash", "-ec", code], cwd=folder, env=environment, capture_output=True, text=True
            )
            assert run.returncode == 0, run.stdout + run.stderr
            outputs.append(run.stdout)
    return outputs


def decimals_in(text):
    return [float(number) for number in re.findall(r"-?\d+\.\d+", text)]


if __name__ == "__main__":
    print(*follow(sys.argv[1], Path.cwd(), *sys.argv[2:]), sep="", end="")
