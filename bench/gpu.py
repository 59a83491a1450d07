"""Times the opencl backend beside PyTorch with cuDNN, on an NVIDIA GPU: python -m bench.gpu --help.

It needs torch, torchvision and onnx. Both engines have their input on the device, and both are timed on the
host from the call until the result is ready. Float products are true fp32 in both: TF32 is off.
"""

from __future__ import annotations

import argparse
import copy
import itertools
import json
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from torch.fx.experimental.optimization import fuse

NETWORKS = ("mobilenet_v2", "resnet50")
BATCHES = (1, 32)
# The type that PyTorch computes in, and the error allowed as a share of the largest output.
PRECISIONS = {"fp32": (torch.float32, 1e-4), "fp16": (torch.float16, 1e-2)}
ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    precision: str
    network: Any
    images: Any
    model_file: Path

    def error_of(self, scores: Any) -> float:
        exact = copy.deepcopy(self.network).cuda().double()(self.images.cuda().double())
        return float((scores.cuda().double() - exact).abs().max() / exact.abs().max())


def make_network(name: str) -> Any:
    """Random weights, with batch norms that keep activations in a trained network's range, then folded."""
    network = torchvision.models.get_model(name).cuda()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
            # With the defaults an untrained network is chaotic, and any rounding grows without bound.
            module.weight.uniform_(0.2, 0.6)
            module.bias.uniform_(0.2, 0.6)
    network.train()(torch.randn(32, 3, 224, 224, device="cuda"))
    return fuse(network.eval().cpu())


def make_cases(names: list[str], folder: Path) -> list[Case]:
    cases = []
    for name in names:
        network = make_network(name)
        for batch in BATCHES:
            images, file = torch.randn(batch, 3, 224, 224), folder / f"{name}_{batch}.onnx"
            torch.onnx.export(network, (images,), file, dynamo=False)
            np.save(file.with_suffix(".npy"), images.numpy())
            cases += [Case(name, precision, network, images, file) for precision in PRECISIONS]
    return cases


class Peer:
    """The network as a CUDA graph."""

    def __init__(self, case: Case, layout: Any) -> None:
        dtype, _ = PRECISIONS[case.precision]
        self._network = copy.deepcopy(case.network).to("cuda", dtype, memory_format=layout)
        self._images = case.images.to("cuda", dtype, memory_format=layout)
        for _ in range(3):
            self._network(self._images)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self.scores = self._network(self._images)

    def milliseconds(self) -> float:
        times = []
        end = time.perf_counter() + 0.3
        while (start := time.perf_counter()) < end:
            self._graph.replay()
            torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return 1e3 * statistics.median(times)


@dataclass(frozen=True)
class Ulna:
    """The command, with a cache of its own."""

    program: Path
    cache: Path
    tuning: str

    def call(self, command: str, case: Case, *flags: str | Path) -> Any:
        files = case.model_file, case.model_file.with_suffix(".npy")
        options = "--backend", "opencl", "--strict", "--precision", case.precision, "--tune", self.tuning
        return json.loads(
            subprocess.check_output(
                [self.program, command, *files, *options, "--json", *flags],
                env=os.environ | {"ULNA_CACHE": str(self.cache)},
            )
        )

    def scores(self, case: Case) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            self.call("run", case, "--output-dir", folder)
            return torch.from_numpy(np.load(Path(folder) / "output_0.npy"))

    def bench(self, case: Case) -> Any:
        return self.call("bench", case, "--on-device", "--runs", "200")


def compare(cases: list[Case], engines: list[Ulna]) -> None:
    pairs = list(itertools.product(engines, cases))
    # Compiling is most of tuning, so the cases share the host's cores. Nothing is timed meanwhile.
    with ThreadPoolExecutor(len(pairs)) as pool:
        scores = dict(zip(pairs, pool.map(lambda pair: pair[0].scores(pair[1]), pairs), strict=True))

    print(f"Milliseconds, the best median of {ROUNDS} alternating rounds, and the speed-up over PyTorch.")
    ratios: dict[Ulna, list[float]] = {engine: [] for engine in engines}
    for case in cases:
        peers = [Peer(case, layout) for layout in (torch.contiguous_format, torch.channels_last)]
        rounds = [
            (min(peer.milliseconds() for peer in peers), [engine.bench(case) for engine in engines])
            for _ in range(ROUNDS)
        ]
        peer_time = min(theirs for theirs, _ in rounds)
        line = f"{case.name:13}{case.precision} x{len(case.images):<3}"
        line += f"PyTorch {peer_time:6.3f} (error {case.error_of(peers[0].scores):.0e})"
        for index, engine in enumerate(engines):
            error = case.error_of(scores[engine, case])
            if not error <= PRECISIONS[case.precision][1]:
                raise SystemExit(f"{line}: Ulna's result is off by {error:.1e}")
            results = [ours[index] for _, ours in rounds]
            own_time = min(result["median_ms"] for result in results)
            first = statistics.median(each["first_result_ms"] - each["device_start_ms"] for each in results)
            ratios[engine].append(peer_time / own_time)
            line += f" | {engine.tuning} {own_time:6.3f} {peer_time / own_time:.2f}x"
            line += f" (error {error:.0e}, first result {first:.0f})"
        print(line, flush=True)
    for engine, values in ratios.items():
        mean = statistics.geometric_mean(values)
        print(f"Tuning {engine.tuning}: geometric mean {mean:.2f}x, least {min(values):.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=NETWORKS, help="names of torchvision's classifiers")
    parser.add_argument("--ulna", type=Path, default=Path("build/release/bin/ulna"), help="the command")
    parser.add_argument("--tune", nargs="+", default=["none", "normal"], help="the tuning levels to time")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    print(subprocess.check_output([arguments.ulna, "devices"], text=True))
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        engines = [Ulna(arguments.ulna, folder / level, level) for level in arguments.tune]
        compare(make_cases(arguments.networks, folder), engines)


if __name__ == "__main__":
    main()
