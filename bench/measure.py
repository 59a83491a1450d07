"""Times one row: every engine on every format of it that the engine reads."""

from __future__ import annotations

import math
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ulna
from bench.catalogue import Row
from bench.engines import ENGINES, Arrays, Ulna
from bench.oracle import Oracle
from bench.worker import EngineError, Worker
from ulna import _native


@dataclass
class Entry:
    """One engine on one file."""

    engine: str
    format: str
    seconds: float = math.inf
    failure: str = ""
    disagreement: str = ""
    # For Ulna alone: its speed over the fastest peer's, its share of the arithmetic limit, and the share of
    # its time that falls back to the reference backend.
    ratio: float | None = None
    limit_share: float | None = None
    reference_share: float | None = None


@dataclass
class RowResult:
    name: str
    quantized: bool = False
    entries: list[Entry] = field(default_factory=list)

    def of(self, engine: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.engine == engine]

    def fastest_peer(self) -> Entry | None:
        timed = [entry for entry in self.entries if entry.engine != "Ulna" and not entry.failure]
        return min(timed, key=lambda entry: entry.seconds, default=None)


@dataclass(frozen=True)
class Method:
    threads: int
    rounds: int
    round_seconds: float
    limits: dict[str, float]


def random_input(port: ulna.Port, row: Row, rng: np.random.Generator) -> NDArray[Any]:
    shape = row.shapes.get(port.name, tuple(1 if dim is None else dim for dim in port.shape or ()))
    if port.dtype.kind == "f":
        return np.asarray(rng.uniform(-1, 1, shape), port.dtype)
    if port.dtype.kind in "iu" and port.dtype.itemsize <= 2:
        limits = np.iinfo(port.dtype)
        return np.asarray(rng.integers(limits.min, limits.max, shape, endpoint=True), port.dtype)
    # Wider integers are indices or masks, for which 1 is always valid.
    return np.ones(shape, port.dtype)


def seconds_at_limit(steps: list[dict[str, Any]], method: Method) -> float:
    def limit(step: dict[str, Any]) -> float:
        return method.limits[
            "int8_operations_per_second" if step["integer"] else "fp32_operations_per_second"
        ]

    return float(sum(step["operations"] / limit(step) for step in steps)) / method.threads


def measure(row: Row, method: Method) -> RowResult:
    result = RowResult(row.name)
    workers: list[tuple[Entry, Worker]] = []
    least_seconds: dict[str, float] = {}
    with ExitStack() as cleanup:
        for file in row.files:
            ending = file.suffix.lower()
            try:
                session = ulna.load(file, threads=1)
                rng = np.random.default_rng(0)
                inputs: Arrays = [random_input(port, row, rng) for port in session.inputs]
                steps = _native.profile(session, 1, *inputs)["steps"]
            except ulna.Error as error:
                result.entries.append(Entry("Ulna", ending[1:], failure=str(error)))
                continue
            del session
            quantized = any(step["integer"] for step in steps)
            result.quantized |= quantized
            least_seconds[ending[1:]] = seconds_at_limit(steps, method)
            oracle = Oracle.of(file, inputs, quantized)
            for kind in (kind for kind in ENGINES if ending in kind.endings):
                entry = Entry(kind.__name__, ending[1:])
                result.entries.append(entry)
                try:
                    worker = Worker(kind, file, inputs, method.threads)
                except EngineError as error:
                    entry.failure = str(error)
                    continue
                cleanup.callback(worker.close)
                entry.disagreement = oracle.disagreement(worker.first_outputs)
                workers.append((entry, worker))
                if kind is Ulna:
                    fallen_back = sum(step["seconds"] for step in steps if step["backend"] == "reference")
                    entry.reference_share = fallen_back and fallen_back / sum(s["seconds"] for s in steps)

        for _ in range(method.rounds):
            for entry, worker in workers:
                entry.seconds = min(entry.seconds, worker.time_round(method.round_seconds))

    peer = result.fastest_peer()
    for entry in result.of("Ulna"):
        if not entry.failure:
            entry.ratio = peer.seconds / entry.seconds if peer else None
            entry.limit_share = least_seconds[entry.format] / entry.seconds
    return result
