"""Times the opencl backend beside PyTorch, on an NVIDIA GPU.

It needs the packages of requirements/frameworks.txt, with a build of PyTorch for CUDA. Both engines have
their input on the device, and both are timed on the host from the call until the result is ready.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench.gpu import peer
from bench.gpu.networks import NETWORKS, Network

#: The error allowed, as a share of the largest output.
TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2}
ROUNDS = 2


@dataclass(frozen=True)
class Case:
    """Ulna's command on one file, with a cache of its own."""

    program: Path
    folder: Path
    network: Network
    precision: str
    tuning: str = "none"

    def call(self, command: str, *flags: str | Path, backend: str = "opencl", **environment: str) -> Any:
        model = self.network.file(self.folder, "int8.onnx" if self.precision == "int8" else "float.onnx")
        options = ["--backend", backend, "--strict", "--tune", self.tuning, "--json", *flags]
        options += ["--precision", "fp16"] if self.precision == "fp16" else []
        cache = {"ULNA_CACHE": str(self.network.file(self.folder, f"{self.precision}_{self.tuning}"))}
        arguments = [self.program, command, model, self.network.file(self.folder, "x.npy"), *options]
        return json.loads(subprocess.check_output(arguments, env=os.environ | cache | environment))

    def error(self, backend: str = "opencl") -> float:
        with tempfile.TemporaryDirectory() as folder:
            self.call("run", "--output-dir", folder, backend=backend)
            result = np.load(Path(folder) / "output_0.npy")
        exact = np.load(self.network.file(self.folder, "exact.npy"))
        return float(np.abs(result - exact).max() / np.abs(exact).max())

    def fault(self) -> str:
        """An 8-bit model has an error of its own, so it is held to that of `cpu`."""
        error, allowed = self.error(), TOLERANCES.get(self.precision) or 1.5 * self.error("cpu")
        return "" if error <= allowed else f"{self.network} in {self.precision} is off by {error:.1e}"

    def milliseconds(self) -> float:
        return float(self.call("bench", "--on-device", "--runs", "100")["median_ms"])

    def seconds_to_first_result(self) -> float:
        """Both Ulna's cache and the driver's start empty."""
        with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as drivers:
            result = self.call("bench", "--runs", "1", ULNA_CACHE=ours, CUDA_CACHE_PATH=drivers)
        return float(result["first_result_ms"]) / 1e3


def cases_of(network: Network, arguments: argparse.Namespace, folder: Path) -> list[Case]:
    precisions = ["fp16", "fp32", *["int8"] * (network.batch == 1 or network.name == "resnet50")]
    cases = [Case(arguments.ulna, folder, network, precision) for precision in precisions]
    # Tuning takes minutes, so only the headline's cases get it.
    return cases + [Case(arguments.ulna, folder, network, "fp16", arguments.tune)] * (network.batch == 1)


def prepare(workers: dict[Network, ProcessPoolExecutor], cases: list[Case], folder: Path) -> list[str]:
    """Compiling is most of the work, so the networks share the host's cores. Gives Ulna's wrong results."""
    with_int8 = {case.network for case in cases if case.precision == "int8"}
    for job in [
        worker.submit(network.export, folder, network in with_int8) for network, worker in workers.items()
    ]:
        job.result()
    for worker in workers.values():
        for precision in peer.DTYPES:
            worker.submit(peer.call, "capture", precision).result()
    compiles = [
        worker.submit(peer.call, "compile", each) for worker in workers.values() for each in peer.DTYPES
    ]
    for job in compiles:
        job.result()
    with ThreadPoolExecutor(len(cases)) as pool:
        return list(filter(None, pool.map(Case.fault, cases)))


def compare(workers: dict[Network, ProcessPoolExecutor], cases: list[Case]) -> None:
    print(f"In ms, the best median of {ROUNDS} alternating rounds, and the speed-up over PyTorch.\n")
    print(
        "| Network | Batch | Precision | Tuning | PyTorch | Ulna | Speed-up |\n|---|---|---|---|---|---|---|"
    )
    ratios: dict[tuple[int, str, str], list[float]] = {}
    for case in cases:
        worker, has_peer = workers[case.network], case.precision in peer.DTYPES
        rounds = [
            (
                worker.submit(peer.call, "milliseconds", case.precision).result() if has_peer else 0,
                case.milliseconds(),
            )
            for _ in range(ROUNDS)
        ]
        theirs, ours = map(min, zip(*rounds, strict=True))
        times = f"{theirs:.3f} | {ours:.3f} | {theirs / ours:.2f}" if has_peer else f" | {ours:.3f} | "
        print(
            f"| {case.network.name} | {case.network.batch} | {case.precision} | {case.tuning} | {times} |",
            flush=True,
        )
        if has_peer:
            ratios.setdefault((case.network.batch, case.precision, case.tuning), []).append(theirs / ours)
    for (batch, precision, tuning), values in ratios.items():
        mean = statistics.geometric_mean(values)
        print(f"Batch {batch}, {precision}, tuning {tuning}: mean {mean:.2f}x, least {min(values):.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument(
        "networks", nargs="*", default=NETWORKS, help="these, or any of torchvision's classifiers"
    )
    parser.add_argument("--ulna", type=Path, default=Path("build/release/bin/ulna"), help="the command")
    parser.add_argument("--tune", default="quick", help="the level at which fp16 at batch 1 is timed again")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32])
    arguments = parser.parse_args()

    print(subprocess.check_output([arguments.ulna, "devices"], text=True))
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
    )
    networks = [Network(name, batch) for batch in arguments.batches for name in arguments.networks]
    context = multiprocessing.get_context("spawn")
    workers = {network: ProcessPoolExecutor(1, context, peer.start, (network,)) for network in networks}
    with tempfile.TemporaryDirectory() as name:
        cases = [case for network in networks for case in cases_of(network, arguments, Path(name))]
        faults = prepare(workers, cases, Path(name))
        compare(workers, cases)
        for case in cases[:2]:
            seconds = case.seconds_to_first_result()
            print(f"{case.network.name} in {case.precision}: {seconds:.2f} s to the first result")
    if faults:
        raise SystemExit("\n".join(faults))


if __name__ == "__main__":
    main()
