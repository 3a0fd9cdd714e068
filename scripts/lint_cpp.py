"""Runs clang-tidy on the C++ that build/ compiles, or on the files that are named.

Parsing the same headers takes most of a linter's time. So clang-tidy gets all the files of a
target joined into one, and a second, quick pass shows that each file also compiles alone.
"""

import bisect
import functools
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build/lint"
INCLUDE_ROOTS = ROOT / "include", ROOT / "src", ROOT
TIDY = ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
CLANG = ["clang++-22", "-std=c++20", "-w"]

# A file is compiled alone on the first of these sets that it includes anyway, so none hides a
# missing include. Each set is precompiled, and the largest come first.
COMMON_HEADERS = [
    ("tests/support/helpers.h",),
    ("src/io/records/records.h",),
    ("src/runtime/node.h",),
    ("include/headrace/headrace.h",),
    ("include/headrace/dataset.h", "src/core/errors.h"),
    ("src/core/tensors.h",),
    ("include/headrace/dataset.h",),
    ("include/headrace/tensor.h", "src/core/errors.h"),
    ("src/core/errors.h",),
    ("include/headrace/tensor.h",),
]


@dataclass(frozen=True)
class Source:
    path: Path
    flags: tuple[str, ...]
    group: str  # Sources with the same one may be joined.


def built_sources() -> list[Source]:
    """Each .cc file of the project once, with the flags that it is built with."""
    sources: dict[Path, Source] = {}
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags = tuple(words[1 : words.index("-o")])
        file = Path(entry["file"])
        if file.parent.name == "Unity":
            paths = map(Path, re.findall(r'#include "(.*)"', file.read_text()))
            group = file.parents[1].stem
        else:
            paths = [file] if file.suffix == ".cc" else []
            group = str(file)
        for path in paths:
            sources.setdefault(path.resolve(), Source(path.resolve(), flags, group))
    return list(sources.values())


@functools.cache
def included_by(path: Path) -> frozenset[Path]:
    """The project's headers that `path` includes, directly or not."""
    names = re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)
    direct = {root / name for name in names for root in INCLUDE_ROOTS if (root / name).exists()}
    return frozenset(direct.union(*map(included_by, direct - {path})))


def covering(sources: list[Source], paths: Iterable[Path]) -> list[Source]:
    """The sources among `paths` and, for each header, one source that includes it."""
    wanted = set(paths)
    chosen = [source for source in sources if source.path in wanted]
    for header in sorted(wanted - {source.path for source in chosen}):
        users = [source for source in sources if header in included_by(source.path)]
        if users and not set(users) & set(chosen):
            chosen.append(max(users, key=lambda user: user.path.stem == header.stem))
    return chosen


def findings_of(command: list[str | Path]) -> str:
    """What a command prints if it fails, and otherwise nothing."""
    run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return (
        "" if run.returncode == 0 else run.stdout or f"{command[0]} ended with {run.returncode}\n"
    )


def tidy(group: list[Source]) -> str:
    first = group[0]
    if len(group) == 1:
        return findings_of([*TIDY, first.path, "--", *first.flags])
    # They are joined, not included, as the checks for unused names look only at the main file.
    texts = [source.path.read_text() for source in group]
    joined = WORK / f"{first.group}.cc"
    joined.write_text("".join(texts))
    starts = [0, *itertools.accumulate(text.count("\n") for text in texts)]

    def original(place: re.Match[str]) -> str:
        line = int(place[1])
        index = bisect.bisect_left(starts, line) - 1
        return f"{group[index].path}:{line - starts[index]}"

    findings = findings_of([*TIDY, joined, "--", *first.flags])
    return re.sub(rf"{re.escape(str(joined))}:(\d+)", original, findings)


def precompiled(headers: tuple[str, ...]) -> Path:
    return WORK / ("-".join(Path(header).stem for header in headers) + ".pch")


def precompile(headers: tuple[str, ...]) -> str:
    output = precompiled(headers)
    source = output.with_suffix(".h")
    source.write_text("".join(f'#include "{ROOT / header}"\n' for header in headers))
    folders = [f"-I{root}" for root in INCLUDE_ROOTS]
    return findings_of(
        [*CLANG, *folders, "-fpch-instantiate-templates", "-xc++-header", source, "-o", output]
    )


def compile_alone(source: Source) -> str:
    # Flags for code generation would make clang refuse the precompiled header.
    flags = [flag for flag in source.flags if not flag.startswith(("-f", "-O", "-W", "-pthread"))]
    included = {str(header.relative_to(ROOT)) for header in included_by(source.path)}
    headers = next(filter(included.issuperset, COMMON_HEADERS), None)
    start = ["-include-pch", precompiled(headers)] if headers else []
    return findings_of([*CLANG, *flags, *start, "-fsyntax-only", source.path])


def all_pass(jobs: Iterable[Callable[[], str]]) -> bool:
    passed = True
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in pool.map(lambda job: job(), jobs):
            print(findings, end="", flush=True)
            passed = passed and not findings
    return passed


def main() -> int:
    WORK.mkdir(parents=True, exist_ok=True)
    sources = built_sources()
    if named := sys.argv[1:]:
        chosen = covering(sources, (Path(name).resolve() for name in named))
        return 0 if all_pass(functools.partial(tidy, [source]) for source in chosen) else 1
    groups = defaultdict(list)
    for source in sources:
        groups[source.group].append(source)
    first_jobs = [
        *(
            functools.partial(tidy, group)
            for group in sorted(groups.values(), key=len, reverse=True)
        ),
        *(functools.partial(precompile, headers) for headers in COMMON_HEADERS),
    ]
    joined = [source for source in sources if len(groups[source.group]) > 1]
    passed = all_pass(first_jobs) and all_pass(functools.partial(compile_alone, s) for s in joined)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
