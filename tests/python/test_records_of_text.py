"""What language models and tables need of Python: streams, lists of rows, objects and defaults."""

import json
import pickle

import numpy as np
import pytest

import headrace as hr
from support import D, values

CHATS = [
    {"messages": [{"role": "user", "content": "Héllo"}], "id": 0},
    {"messages": [{"content": None, "tool_calls": [{"arguments": {"n": 2**70}}]}], "id": 1},
    {"messages": [], "id": 2, "tools": [[1], "two"]},
]


@pytest.fixture
def chats(tmp_path):
    path = tmp_path / "chats.jsonl"
    path.write_text("\ufeff" + "\r\n\r\n".join(map(json.dumps, CHATS)))
    return hr.io.jsonl(path, objects=True)


def test_objects_reach_the_loop_and_every_kind_of_function(chats):
    assert list(chats) == CHATS
    assert list(chats.filter(lambda chat: chat["id"] > 0).prefetch()) == CHATS[1:]
    mixed = D.sample_from_datasets([chats.shuffle().cache(), chats.concatenate(chats)])
    assert sorted(values(mixed.map(lambda chat: chat["id"]))) == sorted([0, 1, 2] * 3)
    assert values(chats.map(lambda rows: [row["id"] for row in rows], rows=2)) == [0, 1, 2]
    assert values(chats.map(lambda chat: chat["id"], num_workers=1)) == [0, 1, 2]
    assert values(chats.batch(3, collate=lambda rows: rows == CHATS)) == [True]
    assert values(chats.flat_map(lambda chat: D.range(chat["id"]))) == [0, 0, 1]
    assert sorted(chat["id"] for part in chats.split([2, 1]) for chat in part) == [0, 1, 2]
    with pytest.raises(TypeError, match="only some inputs"):
        chats.concatenate(D.from_tensors("text"))


def test_objects_resume_untrusted_and_a_bad_line_is_named(chats, tmp_path):
    shuffled = chats.repeat(3).shuffle(4)
    with shuffled.iterator(epoch=0) as iterator:
        next(iterator)
        assert list(shuffled.iterator(iterator.save())) == list(iterator)
    (tmp_path / "bad.jsonl").write_text('{"a": 1}\n{"a": \n')
    with pytest.raises(hr.Error, match=r"bad\.jsonl, line 2"):
        list(hr.io.jsonl(tmp_path / "bad.jsonl", objects=True))


class Wrapped:
    def __init__(self, value):
        self.value = value


def test_rows_are_a_list_of_elements_and_objects_pass_through():
    sizes = []

    def wrap(pairs):
        sizes.append(len(pairs))
        return [Wrapped(a + b) for a, b in pairs]

    wrapped = D.zip(D.range(5), D.range(5)).map(wrap, rows=3)
    unwrapped = wrapped.map(lambda rows: np.array([row.value for row in rows]), rows=2)
    assert values(unwrapped) == [0, 2, 4, 6, 8]
    assert sizes == [3, 2]


def test_rows_refuse_what_would_mispair_results():
    for function, cause in (lambda rows: rows[1:], "returned 1"), (lambda _: {0: 1, 1: 2}, "dict"):
        with pytest.raises(hr.Error, match=cause):
            list(D.range(2).map(function, rows=2))
    with pytest.raises(TypeError, match="neither num_workers nor rng"):
        D.range(2).map(lambda rows, rng: rows, rows=2)


class Counter:
    """A generator whose start cannot be replayed from an earlier state."""

    position = 0

    def __iter__(self):
        while self.position < 7:
            self.position += 1
            yield self.position
        self.position = 0

    def state_dict(self):
        return self.position

    def load_state_dict(self, state):
        self.position = state


def counting_stream(part):
    numbers = D.from_generator(Counter).repeat().map(list, rows=5)
    return numbers.map(lambda n: 100 * part.index + n)


def test_streams_of_generators_resume_on_other_replicas():
    whole = values(D.from_streams(counting_stream, 4).take(80))
    seen, states = [], None
    for replicas, steps in (2, 9), (4, 8), (1, 30):
        ranks = [D.from_streams(counting_stream, 4, r, replicas) for r in range(replicas)]
        iterators = [rank.prefetch().iterator(states) for rank in ranks]
        seen += [next(iterator) for _ in range(steps) for iterator in iterators]
        states = [iterator.save() for iterator in iterators]
    assert seen == whole


def test_streams_take_their_rank_from_the_launcher(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    share = D.from_streams(lambda part: D.range(8).shard(part.count, part.index), 4)
    monkeypatch.setenv("RANK", "0")
    assert values(pickle.loads(pickle.dumps(share))) == [1, 3, 5, 7]
    with pytest.raises(TypeError, match="needs a Dataset"):
        D.from_streams(lambda part: [1], 2)


def test_one_default_serves_every_column_of_its_kind(tmp_path):
    (tmp_path / "a.csv").write_text("n,x,name\n1,0.5,a\n,,\n2,,b\n")
    (tmp_path / "a.jsonl").write_text('{"n": 1, "name": "a"}\n{}\n')
    rows = hr.io.csv(tmp_path / "a.csv", defaults=-1, blank_rows="keep")
    assert values(rows)[1:] == [{"n": -1, "x": -1, "name": ""}, {"n": 2, "x": -1, "name": "b"}]
    rows = hr.io.jsonl(tmp_path / "a.jsonl", defaults={"*": 0, "name": "?"})
    assert values(rows)[1] == {"n": 0, "name": "?"}


def test_the_options_for_tokens_cross_to_the_engine():
    sequences = D.range(1, 5).map(lambda n: {"ids": np.full(n, n)})
    packed = sequences.pack(
        3, strategy="best_fit", overflow="drop", field="ids", padding_values=-1, cu_seqlens=True
    )
    assert [(row["ids"], row["cu_seqlens"]) for row in values(packed)] == [
        ([1, 2, 2], [0, 1, 3, 3]),
        ([3, 3, 3], [0, 3, 3, 3]),
    ]
    batches = sequences.take(2).batch_by_tokens(4, side="left", lengths={"ids": "n"})
    assert values(batches) == [{"ids": [[0, 1], [2, 2]], "n": [1, 2]}]
    labelled = sequences.take(2).map(lambda row: {"labels": row["ids"]})
    assert values(labelled.batch_by_tokens(4, padding_values=9)) == [
        {"labels": [[1, -100], [2, 2]]}
    ]
    with pytest.raises(TypeError, match="no order"):
        hr.ops.stack({"a", "b"}, "both")
    with iter(D.sample_from_datasets([sequences, sequences.take(1)], by="ids")) as iterator:
        list(iterator)
        assert iterator.stats().stages[-1].shares == pytest.approx((10 / 11, 1 / 11))
        assert "91% + 9%" in iterator.explain()
    with pytest.raises(TypeError, match="must be a list"):
        hr.ops.lookup({"a": 5})
