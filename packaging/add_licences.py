"""Adds to a repaired wheel the licence texts of all that it bundles, with a list of them.

It fails for a library of unknown origin, and for one under the GPL.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

# What build-libraries makes: each Debian source's licence, and the shared library that it gives.
FROM_DEBIAN = {
    "abseil": ("Apache-2.0", None),
    "farmhash": ("MIT", None),
    "highway": ("Apache-2.0", None),
    "kissfft": ("BSD-3-Clause", None),
    "lerc": ("Apache-2.0", "libLerc"),
    "libarchive": ("BSD-2-Clause", "libarchive"),
    "libsoxr": ("LGPL-2.1-or-later AND BSD-3-Clause", "libsoxr"),
    "onetbb": ("Apache-2.0", None),
    "sentencepiece": ("Apache-2.0 AND BSD-3-Clause AND MIT", None),
    "simdjson": ("Apache-2.0", None),
}
# The toolchain's packages that end up inside our own binaries, where nothing shows their names.
COMPILED_IN = "cuda-cudart-static_linux-64", "cuda-nvtx-dev", "fast_float", "xxhash"
LICENCE_FILES = "COPYING*", "LICEN[CS]E*", "LICENSES/*", "NOTICE", "third_party/*/LICENSE"


@dataclass(frozen=True)
class Component:
    name: str
    version: str
    licence: str
    origin: str
    texts: dict[str, bytes]


def texts_in(folder: Path, *patterns: str) -> dict[str, bytes]:
    files = (file for pattern in patterns for file in folder.glob(pattern) if file.is_file())
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def notice_in(source: Path) -> bytes:
    """A source file's opening, up to the end of the comment with its copyright."""
    text = source.read_bytes()
    return text[: text.index(b"*/", text.index(b"Copyright"))]


def library_name(file: str) -> str:
    """`libpng16` for `lib/libpng16.so.16`, and for auditwheel's `libpng16-1a2b3c4d.so.16`."""
    return re.sub(r"(-[0-9a-f]{8})?\.so.*", "", Path(file).name)


def from_debian(sources: Path) -> Iterator[Component]:
    for name, (licence, _) in FROM_DEBIAN.items():
        version = (sources / name / "debian/changelog").read_text().split()[1].strip("()")
        origin = f"https://sources.debian.org/src/{name}/{version}/"
        texts = texts_in(sources / name, *LICENCE_FILES)
        if name == "libsoxr":
            texts["pffft"] = notice_in(sources / name / "src/pffft.c")
        yield Component(name, version, licence, origin, texts)


def from_conda(toolchain: Path, libraries: set[str]) -> Iterator[Component]:
    unknown = set(libraries)
    for record in sorted(toolchain.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        files = (file for file in package["files"] if re.fullmatch(r"lib/[^/]*\.so\..*", file))
        provided = libraries & set(map(library_name, files))
        unknown -= provided
        if provided or package["name"] in COMPILED_IN:
            info = Path(package["extracted_package_dir"], "info")
            texts = texts_in(info / "licenses", "**/*")
            if (
                texts and "LGPL" in package["license"]
            ):  # The recipe names the source, and builds it.
                texts |= texts_in(info, "recipe/*.yaml", "recipe/*.sh", "recipe/**/*.patch")
            origin = f"https://anaconda.org/conda-forge/{package['name']}"
            yield Component(package["name"], package["version"], package["license"], origin, texts)
    if unknown:
        sys.exit(f"The wheel bundles {sorted(unknown)}, which the toolchain does not have")


def from_headers(toolchain: Path) -> Iterator[Component]:
    """The rest of what is compiled in."""
    nanobind = metadata.distribution("nanobind")
    robin_map = Path(str(nanobind.locate_file("nanobind/ext/robin_map/include/tsl/robin_map.h")))
    texts = {
        "LICENSE": (nanobind.read_text("licenses/LICENSE") or "").encode(),
        "robin_map": notice_in(robin_map),
    }
    origin = "https://pypi.org/project/nanobind/"
    yield Component("nanobind", nanobind.version, "BSD-3-Clause AND MIT", origin, texts)

    header = (toolchain / "include/protozero/version.hpp").read_text()
    version = re.findall(r'PROTOZERO_VERSION_STRING "(.*)"', header)[0]
    texts = texts_in(Path("/usr/share/doc/libprotozero-dev"), "copyright")
    origin = "https://sources.debian.org/src/protozero/"
    yield Component("protozero", version, "BSD-2-Clause", origin, texts)

    version = next(toolchain.glob("lib/gcc/*/*")).name
    texts = texts_in(toolchain / "share/licenses/libstdc++", "*")
    texts |= texts_in(Path("/usr/share/common-licenses"), "GPL-3")
    licence = "GPL-3.0-only WITH GCC-exception-3.1"
    yield Component("libstdc++", version, licence, "https://gcc.gnu.org/releases.html", texts)


def check(component: Component) -> None:
    # GCC's exception lets a program under any licence hold its runtime.
    if re.search(r"(?<!L)GPL(?!\S* WITH GCC-exception)", component.licence):
        sys.exit(f"{component.name} is under the {component.licence}, so a wheel must not hold it")
    if not component.texts or not all(component.texts.values()):
        sys.exit(f"There is no licence text for {component.name}")


def write(components: list[Component], folder: Path) -> None:
    rows = ["| Library | Version | Licence | From |", "| --- | --- | --- | --- |"]
    for each in sorted(components, key=lambda each: each.name):
        check(each)
        rows.append(f"| {each.name} | {each.version} | {each.licence} | {each.origin} |")
        for name, text in each.texts.items():
            (folder / each.name / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / each.name / name).write_bytes(text)
    opening = (
        "# What this wheel bundles\n\nEach folder here has one library's licence texts. The "
        "libraries under the LGPL are separate\nfiles in `headrace.libs`, which you may replace. "
        "A folder's recipe has the address of the\nsource, and how it was built."
    )
    (folder / "README.md").write_text("\n".join([opening, "", *rows, ""]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "wheel", "toolchain", "sources", "output":
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    wheel_tool = [sys.executable, "-m", "wheel"]
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([*wheel_tool, "unpack", "--dest", scratch, args.wheel], check=True)
        (root,) = Path(scratch).iterdir()
        libraries = {library_name(file.name) for file in root.glob("headrace.libs/*")}
        libraries -= {library for _, library in FROM_DEBIAN.values()}
        components = [
            *from_debian(args.sources),
            *from_conda(args.toolchain, libraries),
            *from_headers(args.toolchain),
        ]
        write(components, next(root.glob("*.dist-info")) / "licenses/bundled")
        subprocess.run([*wheel_tool, "pack", "--dest-dir", args.output, root], check=True)


if __name__ == "__main__":
    main()
