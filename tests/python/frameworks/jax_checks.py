"""A program for test_keras_and_jax.py, since JAX counts its devices when it starts."""

import itertools

import jax
import numpy as np
import pytest

import headrace as hr

D = hr.Dataset
BY_ROWS = jax.NamedSharding(
    jax.sharding.Mesh(jax.devices(), "data"), jax.sharding.PartitionSpec("data")
)


def check_placing():
    rows = D.from_tensor_slices({"x": np.arange(40.0).reshape(10, 4), "text": list("abcdefghij")})
    batches = iter(rows.batch(8).as_jax(BY_ROWS))
    batch = next(batches)
    assert [shard.data.shape for shard in batch["x"].addressable_shards] == [(2, 4)] * 4
    assert list(batch["text"]) == list("abcdefgh")
    with pytest.raises(hr.Error, match="drop_remainder"):
        next(batches)
    third = jax.devices()[2]
    first, second = next(iter(D.zip(D.range(4), D.range(4)).batch(4).as_jax((third, BY_ROWS))))
    assert (first.devices(), second.sharding) == ({third}, BY_ROWS)
    with pytest.raises(hr.Error, match="does not fit int32"):
        list(D.range(2**31, 2**31 + 1).as_jax())


def check_that_held_batches_never_change():
    large = D.range(64).map(lambda n: np.full(1 << 15, n, "float32")).batch(4).prefetch()
    sums = [batch.sum(axis=1) for batch in large.as_jax(BY_ROWS, buffer_size=2)]
    held = list(large.as_jax(BY_ROWS, buffer_size=2))
    assert np.array_equal(np.concatenate(sums), np.arange(64) << 15)
    assert np.array_equal(np.concatenate(held)[:, -1], np.arange(64))


def check_that_the_position_is_the_loops():
    view = D.range(10).map(lambda n: 1 // int(n - 4)).repeat(2).prefetch().as_jax(buffer_size=3)

    def rest_of(iterator):
        for _ in range(len(iterator)):
            try:
                yield int(next(iterator))
            except ZeroDivisionError:
                yield None

    whole = list(rest_of(iter(view)))
    for taken in range(21):
        iterator, other = iter(view), iter(view)
        head = [value for _, value in zip(range(taken), rest_of(iterator), strict=False)]
        next(other)
        other.load_state_dict(iterator.state_dict())
        assert head + list(rest_of(other)) == whole


def check_the_position_after_stages_that_hold_much():
    def make(part):
        return D.range(part.index, 40_000, part.count).unique().shuffle(20_000).repeat().batch(2)

    for rows in make(hr.StreamPart(0, 1)), D.from_streams(make, 2, rank=0, replicas=1):
        whole = [list(batch) for batch in itertools.islice(rows.iterator(epoch=0), 201)]
        iterator = rows.as_jax().iterator(epoch=0)
        for taken in range(1, 201):
            next(iterator)
            if taken % 50 == 0:
                assert list(next(rows.iterator(iterator.save()))) == whole[taken]


check_placing()
check_the_position_after_stages_that_hold_much()
check_that_held_batches_never_change()
check_that_the_position_is_the_loops()
