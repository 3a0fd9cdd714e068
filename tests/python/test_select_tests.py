"""The tests that `./run check` chooses for a change."""

import re
import subprocess

import pytest

from manual import ROOT
from select_tests import pattern_for

CSV, POOL = "Csv.Reads", "BlockPool.StaysWithinItsLimit"
CONFORMANCE, STAND_IN = "Stages/Conformance.Holds/take", "OnTheStandIn.GpuJobs.FindAnOverflow"


@pytest.mark.parametrize(
    ("path", "chosen"),
    [
        ("src/io/csv/csv.cc", {CSV}),
        ("tests/io/csv/csv_test.cc", {CSV}),
        ("src/core/memory/block_pool.cc", {POOL, CONFORMANCE}),
        ("src/stages/deleted.cc", {CONFORMANCE}),
        ("cuda/tools/train/kernels.cu", {STAND_IN}),
        ("src/python/headrace/io.py", {"python"}),
        ("docs/gpu.md", {"python"}),
        ("src/CMakeLists.txt", {CSV, POOL, CONFORMANCE, STAND_IN, "python"}),
    ],
)
def test_a_change_chooses_the_tests_beside_it(path, chosen):
    names = {CSV, POOL, CONFORMANCE, STAND_IN, "python"}
    assert {name for name in names if re.search(pattern_for([path]), name)} == chosen


def test_every_folder_of_the_library_has_tests_to_choose():
    listing = subprocess.run(
        ["find", "include", "src", "cuda", "-name", "*.h", "-o", "-name", "*.cc"],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    one_of_each = {path.rpartition("/")[0]: path for path in listing.stdout.split()}
    assert [path for path in one_of_each.values() if not pattern_for([path])] == []
    assert pattern_for(["LICENSE"]) == ""
