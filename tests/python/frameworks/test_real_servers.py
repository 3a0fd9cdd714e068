"""S3 from rclone, and HTTPS from nginx, both on loopback."""

import contextlib
import getpass
import grp
import os
import shutil
import socket
import subprocess
import tarfile
import time

import pytest
from PIL import Image

import headrace as hr
from headrace._storage import clients
from manual import ROOT, snippets
from support import D, run_program, values

KEY, SECRET = "test-key", "hush-hush"


def program(name):
    folders = [str(ROOT / "build/servers" / folder) for folder in ("bin", "sbin")]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"{name} is missing")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextlib.contextmanager
def running(command, port):
    with subprocess.Popen(command) as process:
        try:
            while socket.socket().connect_ex(("127.0.0.1", port)) != 0:
                assert process.poll() is None
                time.sleep(0.02)
            yield
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """The folder behind s3://bucket, and the options for it."""
    root, port = tmp_path_factory.mktemp("s3"), free_port()
    (root / "bucket").mkdir()
    serve = [program("rclone"), "serve", "s3", root, f"--addr=127.0.0.1:{port}", "--config="]
    with running([*serve, f"--auth-key={KEY},{SECRET}", "--dir-cache-time=0s", "--quiet"], port):
        endpoint = f"http://127.0.0.1:{port}"
        yield root / "bucket", {"endpoint_url": endpoint, "key": KEY, "secret": SECRET}


def test_a_listing_of_over_a_thousand_keys_is_whole(s3):
    folder, options = s3
    (folder / "many/a b").mkdir(parents=True)
    for number in range(1200):
        (folder / f"many/a b/{number:04}+é.txt").write_text(f"{number}\n")
    lines = hr.io.text_lines("s3://bucket/many/*/*.txt", storage_options=options)
    assert values(lines) == list(map(str, range(1200)))


def test_the_name_of_a_key_is_never_a_pattern(s3):
    folder, options = s3
    (folder / "odd").mkdir()
    for name in ["a1", "a[1]", "a*", "a{1,2}"]:
        (folder / "odd" / name).write_text(name)
    for name in "a[1]", "a*", "a{1,2}":
        assert values(hr.io.text_lines(f"s3://bucket/odd/{name}", storage_options=options)) == [
            name
        ]


def test_an_image_folder(s3):
    folder, options = s3
    for number, name in enumerate(["train/a/1", "train/b/deep/2", "val/b/3"]):
        (path := folder / f"photos/{name}.png").parent.mkdir(parents=True)
        Image.new("L", (1, 1), number).save(path)

    def pixels(part):
        photos = hr.image.folder(f"s3://bucket/photos/{part}", storage_options=options)
        photos = photos.map(hr.ops.read_file().on("image")).map(hr.image.decode(1).on("image"))
        return [(row["image"].item(), row["label"]) for row in photos]

    assert pixels("train") == [(0, 0), (1, 1)] and pixels("val") == [(2, 1)]


def test_records_indexes_and_caches_are_written_whole_or_not_at_all(s3):
    folder, options = s3
    records = [bytes([number]) * (1 << 20) for number in range(12)]  # It takes several parts.
    with (
        pytest.raises(KeyError),
        hr.io.TFRecordWriter("s3://bucket/out/lost", storage_options=options) as writer,
    ):
        writer.write(b"one")
        raise KeyError
    with hr.io.TFRecordWriter("s3://bucket/out/kept") as writer:
        for record in records:
            writer.write(record)
    hr.io.write_index("s3://bucket/out/*")
    assert sorted(path.name for path in (folder / "out").iterdir()) == ["kept", "kept.hridx"]
    assert sorted(hr.io.tfrecord("s3://bucket/out/*").block_shuffle(2, 2)) == records
    for _ in range(2):
        assert values(D.range(5).cache("s3://bucket/out/cache")) == list(range(5))
    with pytest.raises(hr.errors.FailedPreconditionError, match="stale"):
        values(D.range(6).cache("s3://bucket/out/cache"))


def test_the_manuals_example(s3, tmp_path):
    folder, options = s3
    Image.new("RGB", (4, 3)).save(tmp_path / "0.jpg")
    for shard in range(128):
        with tarfile.open(folder / f"train-{shard:03}.tar", "w") as tar:
            tar.add(tmp_path / "0.jpg", "0.jpg")
    (example,) = snippets((ROOT / "docs/remote.md").read_text(), "python")
    start = f"import headrace as hr\nhr.set_storage_options('s3://bucket', {options})\n"
    source = start + example.replace("/scratch", str(tmp_path)) + "print(len(list(photos)))"
    assert run_program(source) == "128"


def test_a_wrong_key_and_a_missing_object(s3):
    _, options = s3
    for pattern in "a", "*":
        with pytest.raises(
            hr.errors.PermissionDeniedError, match=r"credentials.*s3://bucket/wrong/"
        ) as caught:
            hr.io.tfrecord(
                f"s3://bucket/wrong/{pattern}", storage_options=options | {"secret": "hush"}
            )
        assert "hush" not in str(caught.value)
        with pytest.raises(hr.errors.NotFoundError, match="s3://bucket/absent/"):
            hr.io.tfrecord(f"s3://bucket/absent/{pattern}", storage_options=options)


@pytest.mark.parametrize("kept_in", ["variables", "a profile"])
def test_the_usual_credentials(s3, kept_in, tmp_path, monkeypatch):
    folder, options = s3
    (folder / "usual.txt").write_text("found\n")
    variables = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": options["endpoint_url"]}
    if kept_in == "variables":
        variables |= {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
    else:
        profile = f"[default]\naws_access_key_id={KEY}\naws_secret_access_key={SECRET}\n"
        (tmp_path / "credentials").write_text(profile)
        variables["AWS_SHARED_CREDENTIALS_FILE"] = str(tmp_path / "credentials")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    source = "import headrace as hr\nprint(*hr.io.text_lines('s3://bucket/usual.txt'))"
    assert run_program(source) == "found"


def test_a_profiles_own_endpoint_is_used(tmp_path, monkeypatch):
    keys = f"aws_access_key_id={KEY}\naws_secret_access_key={SECRET}"
    (tmp_path / "config").write_text(f"[profile near]\n{keys}\nendpoint_url=http://127.0.0.1:1\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    assert clients.make("s3://bucket", {"profile": "near"}).config["endpoint"].endswith(":1")


@pytest.fixture(scope="module")
def https(tmp_path_factory):
    """The URL of a file, and the certificate of the authority that the server's is from."""
    root, port = tmp_path_factory.mktemp("nginx"), free_port()
    (root / "a.txt").write_text("secure\n")
    request = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    leaf = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    for name, more in ("ca", []), ("site", [*leaf, "-addext", "basicConstraints=CA:FALSE"]):
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*request, *files, *more], cwd=root, check=True, capture_output=True)
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    (root / "nginx.conf").write_text(f"""
        daemon off; master_process off;
        user {getpass.getuser()} {grp.getgrgid(os.getgid()).gr_name};
        pid {root}/pid; events {{}}
        http {{
          access_log off; {" ".join(f"{kind}_temp_path {root};" for kind in kinds)}
          server {{
            listen 127.0.0.1:{port} ssl; root {root};
            ssl_certificate {root}/site.pem; ssl_certificate_key {root}/site.key;
          }}
        }}""")
    with running([program("nginx"), "-e", "stderr", "-c", root / "nginx.conf"], port):
        yield f"https://127.0.0.1:{port}/a.txt", str(root / "ca.pem")


@pytest.mark.parametrize("query", ["", "?Signature=1"])
def test_a_certificate_must_be_trusted(https, query, monkeypatch):
    url, authority = https
    with pytest.raises(hr.errors.PermissionDeniedError, match=f"SSL_CERT_FILE.*{url}"):
        hr.io.text_lines(url := url + query)
    monkeypatch.setenv("SSL_CERT_FILE", authority)
    assert run_program(f"import headrace as hr\nprint(*hr.io.text_lines('{url}'))") == "secure"


def test_the_same_through_libcurl(https, monkeypatch):
    url, authority = https
    if not (headrace := ROOT / "build/bin/headrace").exists():
        pytest.skip("the headrace program was not built")
    command = [headrace, "inspect", url]
    assert "SSL_CERT_FILE" in subprocess.run(command, capture_output=True, text=True).stderr
    monkeypatch.setenv("SSL_CERT_FILE", authority)
    assert "secure" in subprocess.run(command, capture_output=True, text=True).stdout
