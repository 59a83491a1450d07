"""Prints the tables of docs/quantization.md."""

from __future__ import annotations

import multiprocessing
import re
import shutil
import statistics
import tempfile
import time
import timeit
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import ulna
from bench.engines import Engine, OnnxRuntime, Ulna
from bench.quantizer.cases import CALIBRATION, CASES, RESNET, UNSEEN, Case
from bench.quantizer.errors import in_onnx_runtime, in_ulna, worst_error
from bench.quantizer.peer import quantize_static

SAMPLES = 100
RUNS_IN_A_ROUND = 10


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))


def milliseconds(engines: Sequence[Engine], rounds: int) -> list[str]:
    """The medians of alternating rounds."""
    times = [[timeit.timeit(each.infer, number=RUNS_IN_A_ROUND) for each in engines] for _ in range(rounds)]
    return [f"{statistics.median(each) / RUNS_IN_A_ROUND * 1e3:.2f}" for each in zip(*times, strict=True)]


def compare(case: Case, folder: Path, threads: int, rounds: int) -> bool:
    """Prints a row, and says whether Ulna's file kept its promise."""
    # ONNX Runtime's quantizer writes beside its input.
    model = Path(shutil.copyfile(case.path(), folder / "float.onnx"))
    ours, theirs = folder / "ours.onnx", folder / "theirs.onnx"
    samples = list(case.samples(SAMPLES, CALIBRATION))
    report = ulna.quantization.quantize(model, samples, ours, threads=threads, progress=False)
    if not report.written:
        print_row(case.name, report.summary)
        return False
    quantize_static(model, samples, theirs)

    unseen = list(case.samples(SAMPLES, UNSEEN))
    expected = in_onnx_runtime(model, unseen)
    runs = (in_ulna, ours), (in_onnx_runtime, ours), (in_onnx_runtime, theirs)
    errors = [worst_error(run(path, unseen), expected) for run, path in runs]
    inputs = list(unseen[0].values())
    engines = [kind(path, inputs, threads) for kind in (Ulna, OnnxRuntime) for path in (model, ours, theirs)]
    times = milliseconds(engines, rounds)
    layers = f"{len(report.quantized_layers)} of {len(report.quantized_layers) + len(report.float_layers)}"
    print_row(
        case.name, layers, *(f"{error:.4f}" for error in errors), " / ".join(times[:3]), " / ".join(times[3:])
    )
    return max(errors[:2]) <= report.max_error


def cost(count: int, output: Path, threads: int) -> tuple[float, float]:
    """The seconds and the peak MB of quantizing ResNet-18, in a process that has done nothing else."""
    start = time.perf_counter()
    samples = RESNET.samples(count, CALIBRATION)
    ulna.quantization.quantize(RESNET.path(), samples, output, threads=threads, progress=False)
    # getrusage would also count the process that this one was forked from.
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return time.perf_counter() - start, int(peak) * 1024 / 1e6


def main(filters: Sequence[str], threads: int, rounds: int) -> int:
    cases = [case for case in CASES if not filters or any(text in case.name for text in filters)]
    print_header(
        "Model",
        "Layers in int8",
        "Error in Ulna",
        "Error in ONNX Runtime",
        "Error of `quantize_static`",
        "ms in Ulna: float / ours / `quantize_static`",
        "ms in ONNX Runtime: the same",
    )
    with tempfile.TemporaryDirectory() as folder:
        kept = [compare(case, Path(folder), threads, rounds) for case in cases]
        if RESNET in cases:
            print()
            print_header("Samples for ResNet-18", "Seconds", "Peak MB")
            for count in (SAMPLES, 10 * SAMPLES):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    seconds, peak = pool.submit(cost, count, Path(folder, "ours.onnx"), threads).result()
                print_row(f"{count:,}", f"{seconds:.0f}", f"{peak:.0f}")
    return int(not all(kept))
