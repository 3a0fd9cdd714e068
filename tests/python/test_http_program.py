"""The C++ reader of HTTP, through `headrace inspect`."""

import os
import subprocess

import pytest

from web_server import serving

pytestmark = pytest.mark.skipif("HEADRACE_PROGRAM" not in os.environ, reason="it was not built")

LINES = b"".join(b"line %d\n" % number for number in range(300_000))


@pytest.fixture
def server():
    with serving() as server:
        server.files["a b.txt"] = LINES
        yield server


def inspect(url):
    command = [os.environ["HEADRACE_PROGRAM"], "inspect", url]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if "call http::enable" in result.stdout:
        pytest.skip("libcurl was not found")
    return result.stdout


@pytest.mark.parametrize("faults", [[], [503, 429, None, "reset", None, "short"], ["whole"] * 99])
def test_a_file_reads_as_it_does_locally(server, faults, tmp_path):
    (tmp_path / "a b.txt").write_bytes(LINES)
    server.faults.extend(faults)
    remote = inspect(f"{server.url}/a b.txt").replace(server.url, str(tmp_path))
    assert "line 0" in remote and remote == inspect(str(tmp_path / "a b.txt"))


@pytest.mark.parametrize(("status", "cure"), [(403, "credentials"), (404, "check the name")])
def test_errors_name_the_url_and_no_secret(server, status, cure):
    server.always = status
    output = inspect(server.url.replace("//", "//me:hush@") + "/a.txt?X-Amz-Signature=hush")
    assert f"{server.url}/a.txt" in output and cure in output and "hush" not in output
    path, headers = server.requests[0]
    assert path.endswith("=hush") and headers["Authorization"].startswith("Basic")


def test_credentials_do_not_follow_a_redirect(server):
    with serving("127.0.0.2") as other:
        other.files["b.txt"] = b"moved\n"
        server.redirects["a.txt"] = f"{other.url}/b.txt"
        assert "moved" in inspect(server.url.replace("//", "//me:hush@") + "/a.txt?sig=hush")
        assert "Authorization" not in other.requests[0][1] and "hush" not in str(other.requests)
