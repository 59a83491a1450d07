"""What LiteRT's delegate interface costs: python -m bench.delegate [--threads N] MODEL..."""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, load_delegate

import ulna
from bench.engines import Ulna

ROUNDS = 9
ROUND_SECONDS = 0.2


def median_seconds(infer: Callable[[], None]) -> float:
    # The delegate has a pool of its own, so the other pool is given time to fall asleep.
    time.sleep(0.01)
    times: list[float] = []
    end = time.perf_counter() + ROUND_SECONDS
    while (start := time.perf_counter()) < end:
        infer()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def compare(file: Path, threads: int) -> tuple[float, float]:
    """Ulna's own time and its time as a delegate: each the best of rounds that take turns."""
    delegate = load_delegate(ulna.delegate_path(), {"number-of-threads": threads})
    interpreter = Interpreter(str(file), experimental_delegates=[delegate])
    interpreter.allocate_tensors()
    rng = np.random.default_rng(0)
    inputs = []
    for port in interpreter.get_input_details():
        reach = 1 if port["dtype"] == np.float32 else 127
        inputs.append(rng.uniform(0, reach, port["shape"]).astype(port["dtype"]))
        interpreter.set_tensor(port["index"], inputs[-1])
    runs = (Ulna(file, inputs, threads).infer, interpreter.invoke)
    alone, delegated = np.min([[median_seconds(run) for run in runs] for _ in range(ROUNDS)], axis=0)
    return alone, delegated


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL", help="a .tflite file")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    print(f"{'Model':32} {'Ulna, ms':>10} {'Delegate, ms':>13} {'Extra':>7}")
    for file in arguments.models:
        alone, delegated = compare(file, arguments.threads)
        print(f"{file.stem:32} {1e3 * alone:10.3f} {1e3 * delegated:13.3f} {delegated / alone - 1:7.1%}")


if __name__ == "__main__":
    main()
