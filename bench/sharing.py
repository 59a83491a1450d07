"""What it costs to share a process: python -m bench.sharing [--threads N] MODEL MODEL MODEL"""

from __future__ import annotations

import argparse
import itertools
import statistics
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import ulna
from bench.engines import Ulna

ROUNDS = 9
ROUND_SECONDS = 0.2
IDLE_SECONDS = 5


def start(file: Path, threads: int) -> Ulna:
    rng = np.random.default_rng(0)
    inputs = [
        rng.uniform(0, 1 if port.dtype.kind == "f" else 127, [dim or 1 for dim in port.shape or ()]).astype(
            port.dtype
        )
        for port in ulna.load(file).inputs
    ]
    return Ulna(file, inputs, threads)


def seconds_in_turn(engines: Sequence[Ulna]) -> float:
    """The median time for each to run once."""
    times: list[float] = []
    end = time.perf_counter() + ROUND_SECONDS
    while (began := time.perf_counter()) < end:
        for engine in engines:
            engine.infer()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def report_turns(files: Sequence[Path], threads: int) -> None:
    """The best of rounds that take turns. Each round makes its sessions in another order."""
    alone, among_others, in_turn = [], [], []
    for order in itertools.islice(itertools.cycle(itertools.permutations(files)), ROUNDS):
        alone.append([seconds_in_turn([start(file, threads)]) for file in files])
        engines = {file: start(file, threads) for file in order}
        among_others.append([seconds_in_turn([engines[file]]) for file in files])
        in_turn.append(seconds_in_turn(list(engines.values())))
        del engines
    best_alone = np.min(alone, axis=0)
    print(f"{'Model':32} {'Only one, ms':>13}  Among the others, in each order of loading")
    for file, best, times in zip(files, best_alone, np.transpose(among_others), strict=True):
        print(f"{file.stem:32} {1e3 * best:13.3f} ", *(f"{1e3 * each:.3f}" for each in times))
    print(f"In turn: {1e3 * min(in_turn):.3f} ms, {min(in_turn) / best_alone.sum():.3f} times the sum")


def report_idleness(files: Sequence[Path], threads: int) -> None:
    engines = [start(file, threads) for file in files]
    seconds_in_turn(engines)
    between_calls = 0.0
    for engine in itertools.islice(itertools.cycle(engines), IDLE_SECONDS):
        engine.infer()
        began = time.process_time()
        time.sleep(1)
        between_calls += time.process_time() - began
    began = time.process_time()
    time.sleep(IDLE_SECONDS)
    idle = time.process_time() - began
    print(f"CPU use between calls a second apart: {between_calls / IDLE_SECONDS:.3%} of a core")
    print(f"CPU use when idle: {idle / IDLE_SECONDS:.3%} of a core")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs=3, type=Path, metavar="MODEL")
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    report_turns(arguments.models, arguments.threads)
    report_idleness(arguments.models, arguments.threads)


if __name__ == "__main__":
    main()
