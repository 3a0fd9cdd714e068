"""The examples for pre-training and fine-tuning, and what each rank of a job reads."""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import transformers

import headrace as hr
from corpus import IDS, texts, write_tokenizer
from headrace import _tokenizer
from headrace.torch import DataLoader
from launching import EXAMPLES, launch, torchrun

sys.path.insert(0, str(EXAMPLES))
import finetune_chats
import pretrain_input

STREAMS = 32


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpora")
    write_tokenizer(folder)
    for name in "web", "code":
        (folder / name).mkdir()
    for shard in range(STREAMS):
        table = pa.table({"text": texts(2000, shard, most_words=200), "n": range(2000)})
        pq.write_table(table, folder / f"web/{shard:02}.parquet", row_group_size=200)
        lines = "".join(json.dumps({"text": text}) + "\n" for text in texts(2000, -1 - shard))
        with pa.CompressedOutputStream(str(folder / f"code/{shard:02}.jsonl.zst"), "zstd") as file:
            file.write(lines.encode())
    return folder


def run_job(data, replicas, steps, states=None):
    """The micro-batches of the whole, and then the states."""
    ranks = [pretrain_input.make_input(data, STREAMS, r, replicas) for r in range(replicas)]
    iterators = [rank.iterator(states) for rank in ranks]
    batches = [next(iterator) for _ in range(steps) for iterator in iterators]
    contents = [[field.tobytes() for field in batch.values()] for batch in batches]
    return contents, [iterator.save() for iterator in iterators]


def test_saved_on_8_ranks_it_resumes_on_4_or_16(data):
    whole, _ = run_job(data, 1, 200)
    head, states = run_job(data, 8, 13)
    for replicas in 4, 16:
        assert head + run_job(data, replicas, 96 // replicas, states)[0] == whole


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def test_each_of_8_ranks_does_an_eighth_of_the_work(data, monkeypatch):
    work = Counter()
    encode = _tokenizer.Encoder.__call__

    def counted(self, texts):
        work["tokenised"] += sum(map(len, texts))
        return encode(self, texts)

    def work_of(rank, replicas):
        dataset = pretrain_input.make_input(data, STREAMS, rank, replicas)
        work.clear()
        before = bytes_read()
        for _ in dataset.take(STREAMS * 120 // replicas):
            pass
        return np.array([work["tokenised"], bytes_read() - before])

    monkeypatch.setattr(_tokenizer.Encoder, "__call__", counted)
    everything = work_of(0, 1)
    for rank in 0, 7:
        shares = 8 * work_of(rank, 8) / everything
        assert all((shares > 0.8) & (shares < 1.2)), shares


def test_the_example_goes_on_under_torchrun_with_another_number_of_ranks(data, tmp_path):
    sums = []
    for ranks, steps in (2, 3), (1, 4):
        arguments = [data, f"--steps={steps}", "--checkpoint=state.pt"]
        result = launch([*torchrun(ranks), EXAMPLES / "pretrain_input.py", *arguments], tmp_path)
        assert result.returncode == 0, result.stderr
        sums += [total for line in result.stdout.splitlines() for total in json.loads(line)]
    whole = pretrain_input.make_input(data, STREAMS).take(10)
    assert sums == [batch["text"].sum() for batch in whole]


def test_the_loader_knows_which_streams_are_divided(monkeypatch):
    def make(part):
        return hr.Dataset.range(8).shard(part.count, part.index)

    undivided = hr.Dataset.from_streams(make, 4)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert list(DataLoader(hr.Dataset.from_streams(make, 4), batch_size=None)) == [1, 3, 5, 7]
    with pytest.raises(hr.Error, match="would get the same rows"):
        list(DataLoader(undivided, batch_size=None))


TEMPLATE = (
    "{% for m in messages %}<start> {{ 'race' if m.role == 'assistant' else 'stone' }} "
    "{{ m.content or m.tool_calls[0].function.name }} <end> {% endfor %}"
    "{% if add_generation_prompt %}<start> race{% endif %}"
)


@pytest.fixture
def model_folder(tmp_path):
    file = str(write_tokenizer(tmp_path))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=file, chat_template=TEMPLATE)
    tokenizer.save_pretrained(tmp_path / "model")
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=len(IDS),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.2,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def chat_of(question):
    call = {"type": "function", "function": {"name": "mill", "arguments": {"turns": 2}}}
    return {
        "messages": [
            {"role": "user", "content": question},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "content": "corn"},
            {"role": "assistant", "content": "the wheel turns"},
        ]
    }


@pytest.fixture
def chats(tmp_path):
    (tmp_path / "chats.jsonl").write_text("\n".join(json.dumps(chat_of(t)) for t in texts(200)))
    return tmp_path / "chats.jsonl"


def test_packed_chats_have_the_loss_of_the_assistants_turns_alone(model_folder, chats):
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(model_folder)
    labels = finetune_chats.encode(tokenizer, chat_of("all day"))["labels"]
    spoken = tokenizer.convert_ids_to_tokens(labels[labels >= 0].tolist())
    assert " ".join(spoken) == "mill <end> the wheel turns <end>"

    batch = next(iter(finetune_chats.make_input(chats, tokenizer).as_torch()))
    losses = [
        model(input_ids=ids[segments == n][None], labels=labels[segments == n][None]).loss.item()
        for ids, labels, segments in zip(
            batch["input_ids"], batch["labels"], batch["segment_ids"], strict=True
        )
        for n in range(1, segments.max() + 1)
    ]
    # Every chat has six labels, and float32 sums of a few hundred terms agree to five digits.
    assert finetune_chats.loss_of(model, batch).item() == pytest.approx(np.mean(losses), 1e-4)


def test_fine_tuning_lowers_the_loss(model_folder, chats, monkeypatch, capsys):
    arguments = [str(chats), f"--model={model_folder}", "--learning-rate=0.01"]
    monkeypatch.setattr(sys, "argv", ["finetune_chats.py", *arguments])
    finetune_chats.main()
    losses = list(map(float, capsys.readouterr().out.split()))
    assert len(losses) == 20
    assert losses[-1] < losses[0] / 2
