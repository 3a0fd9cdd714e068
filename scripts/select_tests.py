"""Prints a pattern for `ctest -R` that matches the tests nearest to the files that are named.

It prints nothing if no test is concerned. The choice is for a quick check between full runs: a
change can break tests that are further away.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

TESTS = Path(__file__).resolve().parents[1] / "tests"
EVERYTHING = "."

# The random pipelines and the conformance harness run through the whole engine.
_ENGINE = "abuse/property_test.cc", "stages/conformance_test.cc"

# For the first pattern that a path starts with: folders and files of tests/, which stand for the
# GoogleTest suites in them, and patterns for other tests. The last rules rely on tests/
# mirroring src/.
RULES: list[tuple[str, tuple[str, ...], tuple[str, ...]]] = [
    (r"(.*/)?CMakeLists\.txt|CMakePresets\.json|cmake/|tests/support/", (), (EVERYTHING,)),
    (r".*\.md$|docs/|packaging/|run$|scripts/|bench/gpu/|pyproject\.toml", (), ("^python$",)),
    (r"tests/python/frameworks/|examples/(python|libtorch)/", (), ()),
    (r"tests/python/.*\.cc", ("python",), ()),
    (r"(src|tests)/python/", (), ("^python",)),
    (r"examples/", (), ("^example_",)),
    (r"tests/install/", (), ("^find_package$",)),
    (r"tests/stored/", ("tools/train/team_test.cc",), ("^python$",)),
    (r"include/", ("core", "ops", "plan", "stages", *_ENGINE), ("^python$", "^example_")),
    (
        r"(src|tests)/tools/(cli|report|inspect)/",
        ("tools/train/reports_test.cc",),
        ("^command_line$",),
    ),
    (r"(cuda|src|tests)/tools/starve/", ("tools/starve",), ()),
    (r"(cuda|src|tests)/tools/doctor/", ("tools/doctor",), ("^command_line$",)),
    (r"cuda/tools/train/", ("tools/train/descriptors_test.cc",), ("^OnTheStandIn",)),
    (r"(tests/)?cuda/|src/devices", ("cuda",), ("^OnTheStandIn", "_stand_in$", "_fails$", "^nvtx")),
    (r"(src|tests)/tools/train/", ("tools/train",), ("^OnTheStandIn", "^arithmetic_")),
    (r"src/(?P<folder>core|runtime|stages|plan)/", ("{folder}", *_ENGINE), ()),
    (r"src/http/", (), ("^python$",)),
    (r"src/storage/", ("storage", "io/records"), ()),
    (r"src/(?P<folder>audio|io|image|text)/", ("{folder}", "fuzz"), ()),
    (r"tests/(?P<file>[\w/]+_test\.cc)", ("{file}",), ()),
    (r"(src|tests)/(?P<folder>\w+)/", ("{folder}",), ()),
]


def suites_in(place: Path) -> Iterator[str]:
    for file in place.rglob("*.cc") if place.is_dir() else filter(Path.exists, [place]):
        yield from re.findall(r"^TEST(?:_[FP])?\((\w+),", file.read_text(), re.MULTILINE)


def pattern_for(paths: Iterable[str]) -> str:
    suites: set[str] = set()
    patterns: set[str] = set()
    for path in paths:
        for start, places, others in RULES:
            if match := re.match(start, str(PurePosixPath(path))):
                for place in places:
                    suites.update(suites_in(TESTS / place.format(**match.groupdict())))
                patterns.update(others)
                break
    if EVERYTHING in patterns:
        return EVERYTHING
    if suites:
        patterns.add(rf"(^|[/.])({'|'.join(sorted(suites))})\.")
    return "|".join(sorted(patterns))


if __name__ == "__main__":
    print(pattern_for(sys.argv[1:]))
