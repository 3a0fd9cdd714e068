"""That each name reaches the engine with its arguments. The C++ tests cover what stages do."""

import gzip
import inspect
import os
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from support import D, first, run_program, values


def test_stages():
    assert values(D.range(10, 0, -3)) == [10, 7, 4, 1]
    assert values(D.range(9).skip(1).shard(2, 1).take(3).repeat(2)) == [2, 4, 6] * 2
    assert values(D.range(5).batch(2).prefetch(hr.AUTOTUNE)) == [[0, 1], [2, 3], [4]]
    assert values(D.range(5).batch(2, drop_remainder=True).to_device("cpu")) == [[0, 1], [2, 3]]
    assert first(D.range(3, output_type=hr.float32)).dtype == "float32"


@pytest.mark.parametrize("size", [None, 10])
def test_epochs_and_seeds(size):
    dataset = D.range(50).shuffle(size)
    epochs = [values(dataset) for _ in range(2)]
    assert epochs[0] != epochs[1]
    assert sorted(epochs[1]) == list(range(50))
    assert values(dataset.iterator(epoch=1)) == epochs[1]
    assert iter(dataset).epoch == 2
    assert values(D.range(50).shuffle(size, seed=-1)) != epochs[0]
    assert values(dataset.with_options(hr.Options(seed=1))) != epochs[0]
    assert values(dataset.with_options(hr.Options(threads=3, optimize=False))) == epochs[0]
    fixed = D.range(50).shuffle(size, reshuffle_each_iteration=False)
    assert values(fixed) == values(fixed)


def test_inspection():
    dataset = D.from_tensor_slices({"x": np.zeros((5, 3), "uint8"), "s": list("abcde")}).batch(2)
    assert dataset.element_spec == {
        "x": hr.TensorSpec((None, 3), "uint8"),
        "s": hr.TensorSpec((None,), str),
    }
    assert len(dataset) == 3
    assert dataset.repeat().cardinality() == hr.data.INFINITE_CARDINALITY
    assert D.from_generator(list).cardinality() == hr.data.experimental.UNKNOWN_CARDINALITY
    with pytest.raises(TypeError, match="never ends"):
        len(dataset.repeat())


def test_save_and_restore():
    dataset = D.range(100).shuffle().map(lambda x, rng: x + rng.random(), 2).batch(7).prefetch()
    iterator = iter(dataset)
    next(iterator)
    state = iterator.save()
    assert values(dataset.iterator(state)) == values(iterator)
    assert values(dataset.iterator(iterator.save())) == []
    with pytest.raises(hr.errors.DataLossError, match="cut short"):
        dataset.iterator(state[:-1])
    with pytest.raises(TypeError, match="write epoch="):
        dataset.iterator(3)


def test_a_closed_iterator_has_ended():
    with iter(D.range(5).prefetch()) as iterator:
        next(iterator)
    assert list(iterator) == []
    iterator.close()


def test_operations():
    dataset = D.from_tensor_slices(({"x": np.arange(8).reshape(2, 4)}, [0, 2]))
    for op in hr.ops.rescale(0.5, 1), hr.ops.reshape((2, -1)), hr.ops.cast("int8"):
        dataset = dataset.map(op.on(0).on("x"))
    assert values(dataset.map(hr.ops.one_hot(3).on(1)))[1] == ({"x": [[3, 3], [4, 4]]}, [0, 0, 1])
    with pytest.raises(hr.errors.NotFoundError, match='no field "y"'):
        dataset.map(hr.ops.cast(float).on(0).on("y"))
    with pytest.raises(TypeError, match=r"call it first: read_file\(\)"):
        dataset.map(hr.ops.read_file)


def test_files(tmp_path):
    (tmp_path / "a.txt").write_text("one")
    (tmp_path / "b.txt").write_text("two")
    dataset = D.list_files(tmp_path / "*.txt").map(hr.ops.read_file())
    assert values(dataset) == [b"one", b"two"]

    missing = str(tmp_path / "\udcff")
    with pytest.raises(hr.errors.NotFoundError) as caught:
        first(D.from_tensors(missing).map(hr.ops.read_file()))
    assert (caught.value.stage, caught.value.file) == ("read_file", missing)

    (tmp_path / "x.gz").write_bytes(gzip.compress(b"\0\0\x08\x01\0\0\0\x02\x07\x09"))
    assert values(hr.io.idx([tmp_path / "x.gz"])) == [7, 9]
    assert hr.io.read_idx(tmp_path / "x.gz").tolist() == [7, 9]


def test_image_operations():
    image = np.arange(4 * 8 * 3, dtype="uint8").reshape(4, 8, 3)

    def applied(op):
        return first(D.from_tensors(image).map(op))

    assert applied(hr.image.resize(2)).shape == (2, 4, 3)
    assert applied(hr.image.resize([3, 5])).shape == (3, 5, 3)
    assert applied(hr.image.random_resized_crop((6, 2), scale=(0.5, 1))).shape == (6, 2, 3)
    assert applied(hr.image.center_crop((2, 4))).tolist() == image[1:3, 2:6].tolist()
    normal = applied(hr.image.normalize([0, 1, 2], 2, layout="chw", dtype=hr.float16))
    assert normal.dtype == "float16"
    assert normal.tolist() == ((image - np.arange(3)) / 2).transpose(2, 0, 1).tolist()
    flips = D.from_tensors(image).repeat(40).map(hr.image.random_flip())
    assert {int(flip[0, 0, 0]) for flip in flips} == {0, 21}


def test_a_folder_of_photos(tmp_path):
    for name in "dogs", "cats":
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.jpg").write_text("not a photo")
    assert hr.image.class_names(tmp_path) == ["cats", "dogs"]
    dataset = hr.image.folder(tmp_path, classes=["dogs"])
    assert values(dataset) == [{"image": str(tmp_path / "dogs/1.jpg"), "label": 0}]
    with pytest.raises(hr.Error, match=r"^decode: .*dogs/1.jpg"):
        first(dataset.map(hr.ops.read_file().on("image")).map(hr.image.decode().on("image")))


def test_real_photos_decode():
    folder = Path(os.environ.get("HEADRACE_TEST_DATA", "")) / "flowers"
    if not folder.is_dir():
        pytest.skip(f"{folder} is missing; see CONTRIBUTING.md")
    dataset = hr.image.folder(folder)
    for op in hr.ops.read_file(), hr.image.decode(channels=1), hr.image.resize((8, 9)):
        dataset = dataset.map(op.on("image"))
    assert first(dataset.batch(4))["image"].shape == (4, 8, 9, 1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: D.range(5).batch(0), ValueError, "batch size must be at least 1"),
        (lambda: D.range(5).batch(2.0), TypeError, "batch_size must be an integer, but got 2.0"),
        (lambda: D.range(2**63), ValueError, "must be from"),
        (lambda: D.range(5).map(3), TypeError, "must be callable"),
        (lambda: D.range(5).map(abs, 0), ValueError, "num_parallel_calls must be from 1"),
        (lambda: D.range(5).to_device("tpu"), ValueError, 'unknown device "tpu"'),
        (lambda: D.range(5).to_device("cuda:63"), hr.errors.UnavailableError, "cannot use"),
        (lambda: D.from_generator(iter([])), TypeError, r"write f, not f\(\)"),
        (lambda: D.from_generator(list, output_signature=float), TypeError, "made of TensorSpec"),
        (lambda: D.from_indexable(iter([])), TypeError, "needs a length and an index"),
        (lambda: hr.image.normalize(0, 1, "NCHW"), ValueError, "layout must be"),
        (lambda: hr.image.center_crop((1, 2, 3)), ValueError, "two numbers"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_everything_public_is_documented():
    public = [getattr(m, name) for m in (hr, hr.ops, hr.image, hr.io) for name in m.__all__]
    public += [getattr(D, name) for name in dir(D) if not name.startswith("_")]
    assert [item for item in public if callable(item) and not inspect.getdoc(item)] == []


def test_importing_loads_only_numpy_and_starts_nothing():
    report = run_program("""
        before = set(sys.modules), len(os.listdir("/proc/self/task"))
        import headrace
        added = {name.split(".")[0] for name in set(sys.modules) - before[0]}
        print(sorted(added - sys.stdlib_module_names - {"numpy"}))
        print(len(os.listdir("/proc/self/task")) - before[1])
        print("libcuda" in open("/proc/self/maps").read())
    """)
    assert report.split() == ["['headrace']", "0", "False"]


def test_a_device_describes_itself():
    host = hr.Device("cpu")
    assert (host.is_cpu, host.index, host.name) == (True, 0, "cpu")
