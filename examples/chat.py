r"""Chats with SmolLM2-135M-Instruct, and prints each token as it comes.

python -m venv builder && builder/bin/pip install onnxruntime-genai onnx-ir torch transformers
ORT_DISABLE_TELEMETRY=1 builder/bin/python -m onnxruntime_genai.models.builder \
    -m HuggingFaceTB/SmolLM2-135M-Instruct -p int4 -e cpu -o smollm2 --extra_options hf_token=false
pip install "tokenizers>=1"
python chat.py smollm2
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import ulna

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", type=Path, help="what the builder wrote")
parser.add_argument("--most-tokens", type=int, default=256, help="in one answer")
arguments = parser.parse_args()

# The session keeps the KV cache, so each run is given only the tokens that are new.
session = ulna.load(arguments.folder / "model.onnx", state="auto")
tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json")).compile()
context = json.loads((arguments.folder / "genai_config.json").read_bytes())["model"]["context_length"]
end_of_turn = tokenizer.encode("<|im_end|>").ids[0]
length = 0


def next_token(new: list[int]) -> int:
    global length
    length += len(new)
    if length > context:
        sys.exit(f"\nThe conversation is longer than the model's {context} tokens.")
    (logits,) = session.run({"input_ids": np.array([new]), "attention_mask": np.ones((1, length), np.int64)})
    return int(logits[0, -1].argmax())


unread = "<|im_start|>system\nYou are a helpful assistant."
while True:
    try:
        question = input("> " if sys.stdin.isatty() else "")
    except EOFError:
        break
    turn = f"{unread}<|im_end|>\n<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
    token = next_token(tokenizer.encode(turn).ids)
    answer: list[int] = []
    shown = ""
    while token != end_of_turn and len(answer) < arguments.most_tokens:
        answer.append(token)
        # A token may end in the middle of a character.
        text = tokenizer.decode(answer).rstrip("\N{REPLACEMENT CHARACTER}")
        print(text[len(shown) :], end="", flush=True)
        shown, token = text, next_token([token])
    print()
    unread = ""
