"""Checks that an installed wheel is whole: its libraries, licences, CUDA, command and extras."""

import re
import subprocess
import sys
import sysconfig
import tempfile
from importlib import metadata
from pathlib import Path

import headrace as hr


def command(*arguments):
    program = Path(sysconfig.get_path("scripts"), "headrace")
    run = subprocess.run([program, *arguments], capture_output=True, text=True)
    return run.stdout + run.stderr


package = metadata.distribution("headrace")
bundled = {str(file.locate().resolve()) for file in package.files if "headrace.libs" in str(file)}
loaded = set(re.findall(r"/\S+\.so\S*", Path("/proc/self/maps").read_text()))
assert bundled and bundled <= loaded, bundled - loaded

licences = package.read_text("licenses/bundled/README.md")
assert all(name in licences for name in ("libsndfile", "onetbb", "cuda-cudart-static"))

extras = {"torch": "torch", "remote": "obstore", "parquet": "pyarrow", "text": "tokenizers"}
for extra, name in {**extras, "ray": "ray"}.items():
    assert any(re.match(rf"{name}\b.*extra == .{extra}.", each) for each in package.requires), extra

if sysconfig.get_config_var("Py_GIL_DISABLED"):
    assert not sys._is_gil_enabled()

assert re.search(r"CUDA runtime +12", command("doctor"))
assert "has no trainer" in command("train", "--model=cnn")
assert "feed-dict" in command("starve", "--cases=bursts", "--seconds=0.1", "--warmup_seconds=0")
with tempfile.TemporaryDirectory() as folder:
    (table := Path(folder, "table.csv")).write_text("town,height\nOslo,23\nBern,540\n")
    assert "height" in command("inspect", table)
    command("index", table)
    assert Path(folder, "table.csv.hridx").exists()
    assert [row["height"] for row in hr.io.csv(table, index=True)] == [23, 540]
print(f"The wheel is whole on Python {sys.version.split()[0]}")
