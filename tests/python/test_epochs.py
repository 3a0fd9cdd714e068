"""Which datasets share a count of epochs, and what counts as the end of one."""

import pytest

import headrace as hr
from support import D, values


def scaled(rows, factor):
    return rows.map(lambda x: x * factor).batch(50)


def test_a_pipeline_that_is_derived_again_goes_on_counting():
    shuffled = D.range(50).shuffle()
    assert [iter(scaled(shuffled, 2)).epoch for _ in range(3)] == [0, 1, 2]
    others = (
        scaled(shuffled, 3),
        shuffled.map(lambda x: x + x).batch(50),
        scaled(shuffled, 2).prefetch(),
        scaled(D.range(50).shuffle(), 2),
        shuffled,
    )
    assert [iter(other).epoch for other in others] == [0] * 5


def test_each_rank_in_one_process_counts_for_itself():
    batches = D.range(40).shuffle().batch(10)
    epochs = [[values(batches.for_replica(rank, 2)) for rank in (0, 1)] for _ in range(2)]
    for first, second in epochs:
        assert sorted(x for share in first + second for x in share) == list(range(40))
    assert epochs[0] != epochs[1]


def test_files_in_a_new_order_count_as_a_shuffle(tmp_path):
    (tmp_path / "a").write_text("a\n")
    lines = hr.io.text_lines(tmp_path / "a", shuffle_files=True)
    assert [iter(lines.batch(2)).epoch for _ in range(2)] == [0, 1]


def test_unseeded_lists_of_files_shuffle_apart(tmp_path):
    for i in range(20):
        (tmp_path / str(i)).touch()

    def pairs(**seed):
        return D.zip(*(D.list_files(tmp_path / "*", shuffle=True, **seed) for _ in range(2)))

    assert all(a == b for a, b in pairs(seed=4))
    assert not all(a == b for a, b in pairs())


def test_a_generator_that_is_used_up_is_an_error():
    numbers = iter(range(3))
    with pytest.raises(hr.Error, match="used up"):
        values(D.from_generator(lambda: numbers).repeat(2))
    assert values(D.from_generator(lambda: ()).repeat(2)) == []


@pytest.mark.parametrize(
    "read",
    [lambda queue: values(D.from_queue(queue).prefetch()), lambda queue: queue.dequeue_many(3)],
)
def test_a_failed_producer_is_no_end(read):
    def produce():
        yield 1
        raise KeyError("mine")

    queue = hr.FIFOQueue(5)
    hr.QueueRunner(queue, [produce]).start(hr.Coordinator())
    with pytest.raises(KeyError, match="mine"):
        read(queue)


def test_an_unknown_length_advises_an_index_only_where_that_helps(tmp_path):
    (tmp_path / "a").write_text("1\n")
    lines = hr.io.text_lines(tmp_path / "a")
    with pytest.raises(TypeError, match="index=True"):
        len(lines.map(int).batch(2))
    for dataset, stage in (
        (D.from_generator(list).batch(2), "from_generator"),
        (lines.map(lambda line: [int(line)]).pack(4).prefetch(), "pack"),
        (D.zip(lines, lines.filter(bool)), "filter"),
    ):
        with pytest.raises(TypeError, match=f"that of {stage}"):
            len(dataset)


@pytest.mark.parametrize(
    ("size", "drop", "advice"), [(2, True, "batch size at least"), (4, False, "drop_remainder")]
)
def test_an_empty_share_advises_what_would_help(size, drop, advice):
    with pytest.warns(hr.PipelineWarning, match=advice):
        values(D.range(5).batch(size, drop).for_replica(2, 3))


def test_take_and_skip_are_refused_across_a_batch_or_a_second_build():
    rows = D.range(11).shuffle(10)
    for train, validation in (
        (rows.skip(4).batch(2), rows.batch(2).take(2)),
        (D.range(12).shuffle(10, seed=1).skip(3), D.range(12).shuffle(10, seed=1).take(3)),
    ):
        for part in train, validation:
            with pytest.raises(hr.errors.FailedPreconditionError, match="use split"):
                iter(part)
