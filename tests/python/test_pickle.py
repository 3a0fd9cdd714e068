import collections
import copy
import inspect
import pickle

import numpy as np
import pytest

import headrace as hr
from support import D, first, run_program, values


def noisy(x, rng):
    return x + rng.integers(1000)


def is_odd(x):
    return x % 2 == 1


def running_sum(total, x):
    return total + x, total + x


def per_replica(context):
    return D.range(9).shard(context.num_input_pipelines, context.input_pipeline_id)


NUMBERS = D.range(20).shuffle(seed=3).map(noisy)
TEXTS = D.from_tensor_slices({"text": ["a", "bé"], "n": (np.eye(2, dtype="f2").T, [1.5, 2])})
VECTORS = D.range(1, 9).map(np.arange)
PIPELINES = [
    TEXTS,
    D.from_tensor_slices(np.zeros((0, 3))),
    D.from_tensors((1, b"x")).repeat(2),
    D.range(3, 9, 2, output_type="int8"),
    D.from_generator(range, args=iter([4]), output_signature=hr.TensorSpec((), "int32")),
    D.from_indexable(range(5, 9), 2),
    D.zip(NUMBERS),
    D.zip({"a": NUMBERS, "b": (TEXTS, NUMBERS)}),
    D.sample_from_datasets([NUMBERS, D.range(5)], iter([3, 1])),
    D.choose_from_datasets([NUMBERS, D.range(5)], D.range(2).repeat(3)),
    NUMBERS.concatenate(NUMBERS).filter(is_odd).take_while(bool).enumerate().skip(0).take(9),
    NUMBERS.scan(0, running_sum).cache().prefetch().ignore_errors().shard(2, 1),
    D.range(9).split(size for size in (0.5, 0.5))[1],
    NUMBERS.batch(4, collate=np.array).rebatch(iter([2, 3])).unbatch(),
    NUMBERS.batch(6).for_replica(1, 2, pad=True).to_device(hr.Device.cpu()),
    NUMBERS.with_options(hr.Options(seed=5)).window(3).flat_map(D.zip),
    D.range(4).interleave(D.range, 2),
    D.range(3).sample(iter([1, 0, 2]), 7).repeat_each(2).map(noisy),
    D.range(3).map(hr.ops.views(hr.ops.one_of([hr.ops.rescale(n)] * 2) for n in (2, 3))),
    VECTORS.padded_batch(3, padding_values=7),
    VECTORS.bucket_by_sequence_length(len, iter([4]), iter([2, 3])),
    VECTORS.pack(8, eos=9),
    TEXTS.map(hr.ops.rescale(2).on("n").on(1)),
    hr.distribute_datasets_from_function(per_replica, ["cpu", "cpu"]),
]


@pytest.mark.parametrize("dataset", PIPELINES)
def test_a_pickled_dataset_has_the_same_elements_and_checkpoints(dataset):
    with dataset.iterator(epoch=2) as original:
        state = None if dataset is PIPELINES[4] else original.save()
        expected = values(original)
    for again in pickle.loads(pickle.dumps(dataset)), copy.deepcopy(dataset), copy.copy(dataset):
        assert values(again.iterator(epoch=2)) == expected
        assert state is None or values(again.iterator(state)) == expected


def test_every_function_that_makes_an_operation_or_reads_files_is_recorded():
    functions = [
        getattr(module, name)
        for module in (hr.image, hr.io, hr.ops, hr.text)
        for name in module.__all__
    ]
    makers = [
        function
        for function in filter(inspect.isfunction, functions)
        if inspect.signature(function).return_annotation in (hr.Op, "Op", D)
    ]
    assert len(makers) > 25
    assert [maker.__name__ for maker in makers if not hasattr(maker, "__wrapped__")] == []


def test_later_changes_to_the_arguments_do_not_reach_the_pickle(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(name)
    files, options = [tmp_path / "a"], hr.Options(seed=1)
    dataset = D.zip(hr.io.text_lines(files).repeat(), NUMBERS).with_options(options)
    files.append(tmp_path / "b")
    options.seed = 2
    assert values(copy.deepcopy(dataset)) == values(dataset)


def test_the_count_of_epochs_and_the_rank_go_along(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    dataset = D.range(4).batch(4).for_replica()
    iter(dataset)
    monkeypatch.setenv("RANK", "0")
    again = pickle.loads(pickle.dumps(dataset))
    assert first(again).tolist() == [2, 3]
    assert iter(again).epoch == 1


def test_what_cannot_be_pickled_says_so():
    with pytest.raises(TypeError, match="queue cannot be pickled"):
        pickle.dumps(D.from_queue(hr.FIFOQueue(1)).batch(2))
    with pytest.raises((pickle.PicklingError, AttributeError), match="lambda"):
        pickle.dumps(D.range(2).map(lambda x: x))


def test_ray_is_an_extra():
    program = """
        sys.modules["ray"] = None
        import headrace as hr
        try:
            hr.ray
        except ImportError as error:
            print(error)
    """
    assert "pip install 'headrace[ray]'" in run_program(program)


def test_a_pipeline_of_any_length_has_a_spec_and_pickles():
    rows = D.range(3)
    for _ in range(700):
        rows = rows.map(abs)
    assert rows.element_spec == hr.TensorSpec((), hr.int64)
    assert values(pickle.loads(pickle.dumps(rows))) == [0, 1, 2]


def test_datasets_in_any_sequence_are_inputs():
    parts = collections.deque([D.range(2), D.range(5, 7)])
    mixed = D.sample_from_datasets(parts)
    assert mixed._inputs == tuple(parts)
