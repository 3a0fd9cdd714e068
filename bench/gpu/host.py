"""How the bundle's programs start on a host that has none of Headrace's dependencies."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Host:
    """What goes in front of a command, so that it finds its libraries."""

    native: list[str]
    python: list[str]
    libraries: dict[str, Path | None]  # The folder of each of NVIDIA's that the programs need.


def examine(bundle: Path) -> Host:
    given = [folder for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    folders = [*map(Path, given), *_nvidia_folders()]
    libraries = {
        name: next((folder for folder in folders if (folder / name).exists()), None)
        for name in (bundle / "nvidia-libraries").read_text().split()
    }
    path = ":".join(map(str, [bundle / "lib", *filter(None, libraries.values()), *given]))
    native = ["env", f"LD_LIBRARY_PATH={path}"]
    trial = subprocess.run([*native, bundle / "bin/headrace", "--version"], capture_output=True)
    if trial.returncode != 0:  # The host's C library may be too old.
        native = [str(bundle / "libc/ld.so"), "--library-path", f"{bundle / 'libc'}:{path}"]
    python = [
        "env",
        f"PYTHONPATH={bundle / 'python'}",
        f"LD_LIBRARY_PATH={':'.join([str(bundle / 'python/lib'), *given])}",
        sys.executable,
        "-u",
    ]
    return Host(native, python, libraries)


def _nvidia_folders() -> list[Path]:
    """Those of the system, and then those of Python's nvidia packages."""
    folders = []
    if ldconfig := shutil.which("ldconfig", path=f"{os.environ['PATH']}:/sbin"):
        listing = subprocess.run([ldconfig, "-p"], capture_output=True, text=True).stdout
        folders += dict.fromkeys(map(Path, re.findall(r"=> (.*)/", listing)))
    folders += sorted(Path("/usr/local").glob("cuda*/lib64"))
    if packages := importlib.util.find_spec("nvidia"):
        for root in packages.submodule_search_locations or []:
            folders += sorted(Path(root).glob("*/lib"))
    return folders
