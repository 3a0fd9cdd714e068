"""hr.text.tokenizer on tokenizers 1. frameworks/test_tokenisers.py runs these on version 0."""

import pickle

import pytest
import tokenizers

import headrace as hr
from corpus import ids_of, texts, write_tokenizer
from support import D, values

TEXTS = [*texts(600), ""]


def test_a_file_a_folder_and_an_object_give_the_same_ids(tmp_path):
    file = write_tokenizer(tmp_path)
    loaded = tokenizers.Tokenizer.from_file(str(file))
    for source in file, tmp_path, loaded, getattr(loaded, "compile", lambda: loaded)():
        ids = D.from_tensor_slices(TEXTS).map(hr.text.tokenizer(source))
        assert ids.element_spec == hr.TensorSpec([None], hr.int64)
        assert values(ids) == list(map(ids_of, TEXTS))


def test_only_the_arguments_cut_and_nothing_pads(tmp_path):
    truncation = {"max_length": 2, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    padding = {"strategy": "BatchLongest", "direction": "Right", "pad_to_multiple_of": None}
    padding |= {"pad_id": 0, "pad_type_id": 0, "pad_token": "<end>"}
    file = write_tokenizer(tmp_path, truncation=truncation, padding=padding)

    def ids(**options):
        return values(D.from_tensor_slices(TEXTS).map(hr.text.tokenizer(file, **options)))

    assert ids() == list(map(ids_of, TEXTS))
    assert ids(max_length=5) == [ids_of(text)[:5] for text in TEXTS]
    assert ids(add_special_tokens=False) == [ids_of(text)[1:] for text in TEXTS]
    with pytest.raises(hr.Error, match="max_length must be at least 2"):
        ids(max_length=1)


def test_a_field_keeps_random_access_pickles_and_resumes(tmp_path):
    rows = D.from_tensor_slices({"text": TEXTS, "n": range(len(TEXTS))})
    ids = rows.map(hr.text.tokenizer(write_tokenizer(tmp_path)).on("text")).shuffle()
    with ids.iterator(epoch=0) as iterator:
        head = [next(iterator) for _ in range(300)]
        state = iterator.save()
    (tmp_path / "tokenizer.json").unlink()
    rest = values(pickle.loads(pickle.dumps(ids)).iterator(state))
    assert len(state) < 500
    assert {row["n"]: row["text"] for row in values(head) + rest} == dict(
        enumerate(map(ids_of, TEXTS))
    )
    other = hr.text.tokenizer(write_tokenizer(tmp_path, normalizer={"type": "Lowercase"}))
    with pytest.raises(hr.Error, match="tokenizer is another stage"):
        rows.map(other.on("text")).shuffle().iterator(state)


def test_bad_input_is_named(tmp_path):
    tokenizer = hr.text.tokenizer(write_tokenizer(tmp_path))
    with pytest.warns(hr.PipelineWarning, match="utf-8"):
        kept = values(D.from_tensor_slices([b"a", b"\xff", b"the"]).map(tokenizer).ignore_errors())
    assert kept == [ids_of("a"), ids_of("the")]
    for dataset, cause in [
        (D.range(2), "expected one string"),
        (D.from_tensor_slices({"text": ["a"]}), "choose a field"),
        (D.from_tensor_slices(["a"]).batch(1), "put it before batch"),
    ]:
        with pytest.raises(hr.Error, match=cause):
            dataset.map(tokenizer)
    with pytest.raises(hr.errors.NotFoundError, match="AutoTokenizer"):
        hr.text.tokenizer("gpt2")
    (tmp_path / "other.json").write_text("{}")
    with pytest.raises(hr.Error, match=r"no tokenizer\.json"):
        hr.text.tokenizer(tmp_path / "other.json")
