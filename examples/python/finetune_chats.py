"""Fine-tunes a Hugging Face model on chats with tool calls, learning only the assistant's turns.

    python finetune_chats.py chats.jsonl --model HuggingFaceTB/SmolLM2-135M-Instruct --steps 20

Each line is {"messages": [...]}, and perhaps has "tools", as the model's chat template takes them.
"""

import argparse
import functools
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import headrace as hr

CONTEXT = 256
IGNORED = -100  # The label that the loss leaves out.


def encode(tokenizer: Any, chat: dict[str, Any]) -> dict[str, np.ndarray]:
    """The chat's ids, with labels only where the assistant speaks."""
    messages = chat["messages"]
    render = functools.partial(
        tokenizer.apply_chat_template, tools=chat.get("tools"), tokenize=False
    )
    text = render(messages)
    encoding = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    ids = np.array(encoding["input_ids"], np.int64)
    ends = np.array([end for _, end in encoding["offset_mapping"]])
    labels = np.full_like(ids, IGNORED)
    for turn, message in enumerate(messages):
        if message["role"] != "assistant":
            continue
        prompt = render(messages[:turn], add_generation_prompt=True)
        answered = render(messages[: turn + 1])
        if not (text.startswith(answered) and answered.startswith(prompt)):
            raise ValueError("this chat template rewrites earlier turns, so they cannot be found")
        spoken = (ends > len(prompt)) & (ends <= len(answered))
        labels[spoken] = ids[spoken]
    return {"input_ids": ids, "labels": labels}


def make_input(chats: Path, tokenizer: Any) -> hr.Dataset:
    lines = hr.io.jsonl(chats, objects=True).shuffle().repeat()
    encoded = lines.map(functools.partial(encode, tokenizer))
    rows = encoded.pack(CONTEXT, strategy="best_fit", field="input_ids", overflow="truncate")
    return rows.batch(2).prefetch()


def loss_of(model: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
    # With positions that start again, no attention mask and no cache, transformers keeps the chats
    # of a row from seeing each other.
    return model(
        input_ids=batch["input_ids"],
        labels=batch["labels"],
        position_ids=batch["positions"].long(),
        use_cache=False,
    ).loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chats", type=Path)
    parser.add_argument("--model", required=True, help="a name on the Hub, or a folder")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--learning-rate", type=float, default=1e-4)
    args = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    optimizer = torch.optim.AdamW(model.train().parameters(), args.learning_rate)
    for batch in make_input(args.chats, tokenizer).take(args.steps).as_torch():
        loss = loss_of(model, batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"{loss.item():.3f}")


if __name__ == "__main__":
    main()
