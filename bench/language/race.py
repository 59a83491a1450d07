"""Times the engines in alternating rounds, and prints the best round of each."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from bench import report
from bench.engines import Arrays, Engine
from bench.language import decoders, models, transcribers
from bench.worker import Worker

DECODERS: list[type[decoders.Decoder]] = [
    decoders.UlnaWithState,
    decoders.OnnxRuntimeSharedBuffer,
    decoders.LlamaCpp,
    decoders.LlamaCppWithoutFlash,
    decoders.UlnaFedBack,
    decoders.OnnxRuntimeFedBack,
]
TRANSCRIBERS: list[type[transcribers.Transcriber]] = [
    transcribers.UlnaWithState,
    transcribers.UlnaFedBack,
    transcribers.OnnxRuntimeFedBack,
]
PROMPTS = {"smollm2_int4": (128, 1024), "billion_int4": (128,)}
#: The relative L2 distance within which logits agree.
LOGITS_BOUND = 0.04


def race(
    kinds: Sequence[type[Engine]], folder: Path, inputs: Arrays, threads: int, rounds: int
) -> tuple[list[Arrays], Any]:
    """Gives each engine's outputs, and an array of what each reported in each round."""
    with ExitStack() as cleanup:
        workers = [cleanup.enter_context(closing(Worker(kind, folder, inputs, threads))) for kind in kinds]
        times = [[worker.time_round(0) for worker in workers] for _ in range(rounds)]
        return [worker.first_outputs for worker in workers], np.array(times)


def bytes_per_second(size: int, threads: int) -> float:
    """How fast so many threads read so many bytes, again and again."""
    shares = np.array_split(np.ones(size // 4, np.int32), threads)
    best = np.inf
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(20):
            start = time.perf_counter()
            list(pool.map(np.max, shares))
            best = min(best, time.perf_counter() - start)
    return size / best


def token_size(name: str) -> int:
    """The bytes that one token adds to the cache."""
    sizes = models.SIZES[name]
    return 2 * sizes.layers * sizes.key_heads * sizes.head_size * 4


def report_decoding(name: str, prompt: int, threads: int, rounds: int) -> bool:
    folder = models.onnx_folder(name)
    # The weights take as much in Ulna's panels as in Q4_0.
    weights = models.gguf_file(name).stat().st_size
    tokens = np.random.default_rng(0).integers(0, models.SIZES[name].vocabulary, prompt + decoders.STEPS)
    outputs, speeds = race(DECODERS, folder, [tokens], threads, rounds)
    best = speeds.max(axis=0)
    print(f"\n{name}, a prompt of {prompt}, in tokens a second\n{'':32}{'prefill':>9}{'decode':>9}")
    rows = [(kind.label, speed) for kind, speed in zip(DECODERS, best, strict=True)]
    for label, (prefill, decode) in rows:
        print(f"{label:32}{prefill:9.0f}{decode:9.1f}")
    for label, (prefill, decode) in [
        ("Ulna over the fastest peer", best[0] / best[1:4].max(axis=0)),
        ("Fed back, over ONNX Runtime", best[4] / best[5]),
    ]:
        print(f"{label:32}{prefill:8.2f}x{decode:8.2f}x")

    size = weights + (prompt + decoders.STEPS // 2) * token_size(name)
    bandwidth = bytes_per_second(size, threads)
    share = size * best[0, 1] / bandwidth
    print(f"A token reads {size / 1e6:.0f} MB, at {share:.0%} of {bandwidth / 1e9:.0f} GB/s")
    theirs = np.array(outputs[1])
    distance = max(
        float(np.linalg.norm(np.array(outputs[i]) - theirs) / np.linalg.norm(theirs)) for i in (0, 4)
    )
    print(f"Ulna's logits are {distance:.2%} from ONNX Runtime's", flush=True)
    return distance <= LOGITS_BOUND


def report_memory(name: str, prompt: int, tokens: int, threads: int) -> None:
    arguments = (models.onnx_folder(name), prompt, tokens, token_size(name), threads)
    subprocess.run([sys.executable, "-m", "bench.language.memory", *map(str, arguments)], check=True)


def report_transcription(threads: int, rounds: int) -> bool:
    outputs, seconds = race(TRANSCRIBERS, models.whisper(), [], threads, rounds)
    best = seconds.min(axis=0)
    print("\nwhisper_tiny_fp32, from sound to text")
    for kind, own in zip(TRANSCRIBERS, best, strict=True):
        print(f"{kind.label:32}{1000 * own:7.0f} ms{best[-1] / own:8.2f}x")
    texts = {str(output[0]) for output in outputs}
    print("The texts are the same" if len(texts) == 1 else f"The texts differ: {texts}")
    return len(texts) == 1


def main(filters: list[str], threads: int, rounds: int) -> int:
    def is_chosen(name: str) -> bool:
        return not filters or any(text in name for text in filters)

    report.print_machine()
    agreements = []
    for name in filter(is_chosen, PROMPTS):
        for prompt in PROMPTS[name]:
            agreements.append(report_decoding(name, prompt, threads, rounds))
            report_memory(name, prompt, 4000 if prompt > 1000 else 2 * prompt, threads)
    if is_chosen("whisper_tiny_fp32"):
        agreements.append(report_transcription(threads, rounds))
    if not agreements:
        sys.exit("scripts/bench: no model matches")
    return int(not all(agreements))
