"""The GPU bundle's check, on a bundle whose programs are scripts that play a part."""

import os
import shutil
import signal
import subprocess
import sys
import tarfile

import pytest

from manual import ROOT

PASSES = "echo '[  PASSED  ] 3 tests.'"


@pytest.fixture
def bundle(tmp_path):
    shutil.copytree(ROOT / "bench/gpu", tmp_path / "python")
    (tmp_path / "nvidia-libraries").write_text("libcudnn.so.99\n")
    (tmp_path / "bin").mkdir()
    for name in ("headrace", "gpu_test", "train_test", "example_own_stream"):
        program(tmp_path, name, PASSES)
    return tmp_path


def program(bundle, name, script):
    path = bundle / "bin" / name
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def start(bundle, *arguments):
    return subprocess.Popen(
        [sys.executable, bundle / "python/check.py", *arguments],
        cwd=bundle,
        env={**os.environ, "PATH": f"{bundle / 'bin'}:{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def check(bundle, *arguments):
    """The exit status, and each row of the table by its first word."""
    process = start(bundle, *arguments)
    lines = process.communicate()[0].splitlines()
    return process.returncode, {line.split()[0]: " ".join(line.split()[1:]) for line in lines}


def archived(bundle):
    with tarfile.open(bundle / "headrace-gpu-logs.tar.gz") as archive:
        files = (member for member in archive if member.isfile())
        return {each.name: archive.extractfile(each).read().decode() for each in files}


def test_named_steps_run_and_their_logs_come_back_in_one_archive(bundle):
    status, rows = check(bundle, "kernels", "staging")
    assert status == 0
    assert list(rows) == ["libcudnn.so.99", "staging", "kernels", "The"]
    assert rows["staging"].startswith("ok") and rows["staging"].endswith("3 tests")
    logs = archived(bundle)
    assert set(logs) == {"logs/table.txt", "logs/staging.log", "logs/kernels.log"}
    assert "missing" in logs["logs/table.txt"] and "PASSED" in logs["logs/staging.log"]


@pytest.mark.parametrize(
    ("script", "status", "verdict"),
    [
        ("echo broken; exit 1", 1, "FAILED"),
        ("kill -SEGV $$", 1, "FAILED"),
        ("echo there is no GPU", 2, "no GPU"),
        ("echo there is no GPU; echo '[  FAILED  ] 1 test'; exit 1", 1, "FAILED"),
        ("exit 3", 0, "missed"),
    ],
)
def test_a_steps_outcome_decides_the_status_and_later_steps_still_run(
    bundle, script, status, verdict
):
    program(bundle, "gpu_test", script)
    found, rows = check(bundle, "staging", "kernels")
    assert found == status
    assert rows["staging"].startswith(verdict) and rows["kernels"].startswith("ok")


def test_the_deadline_ends_a_step_with_its_children_and_leaves_out_the_rest(bundle):
    os.mkfifo(bundle / "alive")
    reader = os.open(bundle / "alive", os.O_RDONLY | os.O_NONBLOCK)
    program(bundle, "gpu_test", "sleep 1000 >alive & wait")
    status, rows = check(bundle, "--minutes=0.2", "staging", "kernels")
    assert status == 1
    assert rows["staging"].startswith("UNFINISHED") and "no time left" in rows["kernels"]
    os.set_blocking(reader, True)
    assert os.read(reader, 1) == b"", "this returns only once the child has gone"
    os.close(reader)


def test_a_check_that_is_ended_early_still_packs_its_logs(bundle):
    os.mkfifo(bundle / "begun")
    program(bundle, "train_test", "echo >begun; sleep 1000")
    process = start(bundle, "staging", "kernels")
    (bundle / "begun").read_text()
    process.send_signal(signal.SIGTERM)
    assert "stopped" in process.communicate()[0]
    assert "PASSED" in archived(bundle)["logs/staging.log"]


def test_a_step_brings_the_one_that_it_needs(bundle):
    (bundle / "python/make_photos.py").write_text("raise SystemExit('no room')")
    status, rows = check(bundle, "fewest-cores")
    assert status == 1
    assert rows["photos"].endswith("no room") and rows["fewest-cores"].startswith("skipped")


def test_the_sanitizer_wraps_each_step(bundle):
    program(bundle, "compute-sanitizer", 'echo "ERROR SUMMARY: 1 error from $2"; exit 1')
    assert check(bundle, "--tool=initcheck", "staging")[1]["staging"].endswith("from initcheck")
    status, rows = check(bundle, "--sanitize")
    assert status == 1
    assert rows["kernels"].endswith("from memcheck") and "fewest-cores" not in rows


def test_an_unknown_step_is_refused_and_the_manual_names_the_real_ones(bundle):
    status, rows = check(bundle, "stagin")
    assert status == 1 and "no step or group called stagin" in rows["check:"]
    page = (ROOT / "docs/gpu.md").read_text()
    names = check(bundle, "--list")[1]
    assert len(names) > 10 and not [name for name in names if f"`{name}`" not in page]
