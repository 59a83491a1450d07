"""Holds one conversation in a process of its own, and prints the memory that it takes."""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np

import ulna
from bench.first_result import memory


def main(folder: Path, prompt: int, tokens: int, token_size: int, threads: int) -> None:
    """`token_size` is the bytes of one token in the cache."""
    file = sum(path.stat().st_size for path in folder.glob("model.onnx*"))
    mask = np.ones((1, tokens), np.int64)
    idle = memory("VmRSS")
    session = ulna.load(folder / "model.onnx", threads=threads, state="auto")
    logits = session.run(mask[:, :prompt], mask[:, :prompt])[0].nbytes
    peak = memory("VmHWM") - idle - logits - prompt * token_size
    beside_cache = []
    for length in range(prompt + 1, tokens + 1):
        session.run(mask[:, :1], mask[:, :length])
        if length in (prompt + 1, tokens):
            beside_cache.append(memory("VmRSS") - idle - length * token_size)
    print(
        f"Memory, less the cache and the logits, over the file's {file / 1e6:.0f} MB: "
        f"{peak / file:.2f}x at the peak of a prompt of {prompt}, {beside_cache[0] / file:.2f}x after it, "
        f"and {beside_cache[-1] / file:.2f}x after {tokens} tokens"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
