"""PyTorch at its best: a CUDA graph of the network in either layout, or compiled with frozen weights."""

from __future__ import annotations

import copy
import statistics
import time
from typing import Any

import torch

from bench.gpu.networks import Network

DTYPES = {"fp32": torch.float32, "fp16": torch.float16}


class Replay:
    def __init__(self, module: Any, x: Any) -> None:
        self._kept = module, x
        for _ in range(3):
            module(x)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self.result = module(x)

    def milliseconds(self) -> float:
        times = []
        end = time.perf_counter() + 0.1
        while (start := time.perf_counter()) < end:
            self._graph.replay()
            torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return 1e3 * statistics.median(times)


class Peer:
    """It has a process of its own, since compiling takes a core for a minute. TF32 is off."""

    def __init__(self, network: Network) -> None:
        torch.set_grad_enabled(False)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        self._module, self._x = network.make().cuda(), network.samples(network.batch).cuda()
        self._replays: dict[str, list[Replay]] = {}

    def _converted(self, precision: str, layout: Any) -> tuple[Any, Any]:
        module = copy.deepcopy(self._module).to(DTYPES[precision], memory_format=layout)
        return module, self._x.to(
            DTYPES[precision], memory_format=layout
        ) if self._x.is_floating_point() else self._x

    def capture(self, precision: str) -> None:
        """cuDNN times its algorithms here, so the GPU must be idle."""
        layouts = torch.contiguous_format, torch.channels_last
        self._replays[precision] = [Replay(*self._converted(precision, layout)) for layout in layouts]

    def compile(self, precision: str) -> None:
        module, x = self._converted(precision, torch.channels_last)
        self._replays[precision].append(Replay(torch.compile(module, options={"freezing": True}), x))

    def milliseconds(self, precision: str) -> float:
        return min(replay.milliseconds() for replay in self._replays[precision])


PEERS: list[Peer] = []


def start(network: Network) -> None:
    torch.set_num_threads(2)
    PEERS.append(Peer(network))


def call(method: str, precision: str) -> Any:
    return getattr(PEERS[0], method)(precision)
