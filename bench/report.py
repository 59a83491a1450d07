"""Prints results as a table or as JSON."""

from __future__ import annotations

import dataclasses
import importlib.metadata
import json
import math
import platform
import re
import statistics
from pathlib import Path
from typing import Any

import ulna
from bench.engines import PEERS
from bench.measure import Entry, Method, RowResult

# Below this, much of a peer's time is the cost of a call, so such rows are summarised apart.
LEAST_COUNTED_SECONDS = 1e-3
# So that one operator on which every peer is slow cannot lift a mean.
GREATEST_COUNTED_RATIO = 2


def machine() -> dict[str, Any]:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = {peer.__name__: importlib.metadata.version(peer.distribution) for peer in PEERS}
    return {
        "cpu": named[1] if named else platform.machine(),
        "versions": {"Ulna": ulna.__version__, **versions},
    }


def print_machine() -> None:
    facts = machine()
    print(f"{facts['cpu']}; " + ", ".join(f"{name} {number}" for name, number in facts["versions"].items()))


@dataclasses.dataclass(frozen=True)
class Summary:
    """Ulna's speed over the fastest peer's, across a group of rows."""

    geometric_mean: float
    median: float
    worst: float
    worst_row: str

    @classmethod
    def of(cls, ratios_and_rows: list[tuple[float, str]]) -> Summary:
        ratios = [min(ratio, GREATEST_COUNTED_RATIO) for ratio, _ in ratios_and_rows]
        return cls(statistics.geometric_mean(ratios), statistics.median(ratios), *min(ratios_and_rows))


def summaries(results: list[RowResult]) -> dict[str, Summary]:
    groups: dict[str, list[tuple[float, str]]] = {"fp32": [], "quantized": [], "small": []}
    for result in results:
        if peer := result.fastest_peer():
            is_small = peer.seconds < LEAST_COUNTED_SECONDS
            group = "small" if is_small else "quantized" if result.quantized else "fp32"
            groups[group] += [(entry.ratio, result.name) for entry in result.of("Ulna") if entry.ratio]
    return {group: Summary.of(members) for group, members in groups.items() if members}


def milliseconds(entries: list[Entry]) -> str:
    best = min((entry.seconds for entry in entries), default=math.inf)
    return f"{1e3 * best:.{3 if best < 1e-2 else 2}f}" if math.isfinite(best) else "-"


class Table:
    """Prints each row as soon as it is measured."""

    def __init__(self, names: list[str], method: Method) -> None:
        self._width = max(map(len, [*names, "model"]))
        print_machine()
        print(
            f"Threads: {method.threads}. In ms, the best median of {method.rounds} alternating rounds. "
            f"Limits for each core: fp32 {method.limits['fp32_operations_per_second'] / 1e9:.0f} Gop/s, "
            f"int8 {method.limits['int8_operations_per_second'] / 1e9:.0f} Gop/s.\n"
        )
        self._line("model", "format", ["Ulna", *(peer.__name__ for peer in PEERS), "speed-up", "of limit"])

    def _line(self, name: str, file_format: str, cells: list[str]) -> None:
        print(
            f"{name:<{self._width}}  {file_format:<6}" + "".join(f"{cell:>12}" for cell in cells), flush=True
        )

    def add(self, result: RowResult) -> None:
        peers = [milliseconds(result.of(peer.__name__)) for peer in PEERS]
        for entry in result.of("Ulna"):
            ratio = f"{entry.ratio:.2f}x" if entry.ratio else "-"
            share = f"{entry.limit_share:.0%}" if entry.limit_share else "-"
            self._line(result.name, entry.format, [milliseconds([entry]), *peers, ratio, share])
        for entry in result.entries:
            subject = f"    {entry.engine} on {entry.format}"
            if entry.failure:
                print(f"{subject} fails: {entry.failure}")
            if entry.disagreement:
                print(f"{subject} disagrees: {entry.disagreement}")

    def finish(self, results: list[RowResult]) -> None:
        if groups := summaries(results):
            print(
                f"\nSpeed-ups, each counted as at most {GREATEST_COUNTED_RATIO}x. "
                f"Small models take the peer under {1e3 * LEAST_COUNTED_SECONDS:g} ms."
            )
        for group, summary in groups.items():
            print(
                f"  {group:<10} geometric mean {summary.geometric_mean:.2f}x, median {summary.median:.2f}x, "
                f"worst {summary.worst:.2f}x ({summary.worst_row})"
            )


def print_json(results: list[RowResult], method: Method) -> None:
    rows = [dataclasses.asdict(result) for result in results]
    for entry in (entry for row in rows for entry in row["entries"] if entry["failure"]):
        entry["seconds"] = None
    groups = {group: dataclasses.asdict(summary) for group, summary in summaries(results).items()}
    print(
        json.dumps({**machine(), **dataclasses.asdict(method), "rows": rows, "summaries": groups}, indent=2)
    )
