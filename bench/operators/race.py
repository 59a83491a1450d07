"""Runs the cases on Ulna and on the peer in one process, and prints the results."""

from __future__ import annotations

import dataclasses
import json
import math
import re
import sys
import tempfile
from pathlib import Path

import ulna
from bench.engines import Ulna
from bench.operators.case import Case
from bench.operators.coverage import CASES
from bench.oracle import first_outputs
from bench.report import GREATEST_COUNTED_RATIO, Summary, machine, print_machine

ROUND_SECONDS = 0.006
LEAST_RATIO = 0.8


@dataclasses.dataclass(frozen=True)
class Outcome:
    """A case has either times or a fault."""

    name: str
    seconds: float | None = None
    peer_seconds: float | None = None
    ratio: float | None = None
    fault: str = ""


def race(case: Case, rounds: int, round_seconds: float) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        written = case.write(Path(folder))
        try:
            ulna.load(written.file, strict=True).run(*written.inputs)
            own = Ulna(written.file, written.inputs, 1)
            if disagreement := written.oracle.disagreement(first_outputs(own)):
                return Outcome(case.name, fault=f"wrong: {disagreement}")
            # The second run is the first that writes into outputs that it is given.
            own.infer()
        except ulna.Error as error:
            return Outcome(case.name, fault=f"refused: {str(error).removeprefix(f'{written.file}: ')}")
        peer = case.peer(written.peer_file, written.inputs, 1)
        seconds = peer_seconds = math.inf
        for _ in range(rounds):
            seconds = min(seconds, own.time_round(round_seconds))
            peer_seconds = min(peer_seconds, peer.time_round(round_seconds))
    return Outcome(case.name, seconds, peer_seconds, peer_seconds / seconds)


def summary_of(outcomes: list[Outcome]) -> Summary | None:
    timed = [(outcome.ratio, outcome.name) for outcome in outcomes if outcome.ratio]
    return Summary.of(timed) if timed else None


def line(outcome: Outcome, width: int) -> str:
    if outcome.seconds is None or outcome.peer_seconds is None:
        return f"{outcome.name:<{width}}  {outcome.fault}"
    times = f"{1e6 * outcome.seconds:10.1f}{1e6 * outcome.peer_seconds:10.1f}"
    return f"{outcome.name:<{width}}{times}{outcome.ratio:9.2f}x"


def print_summary(outcomes: list[Outcome], width: int) -> None:
    if summary := summary_of(outcomes):
        timed = sum(not outcome.fault for outcome in outcomes)
        print(
            f"\nOver the {timed} of {len(outcomes)} cases that were timed: "
            f"geometric mean {summary.geometric_mean:.2f}x, median {summary.median:.2f}x, "
            f"with each counted as at most {GREATEST_COUNTED_RATIO}x"
        )
    slow = [outcome for outcome in outcomes if outcome.ratio and outcome.ratio < LEAST_RATIO]
    print(f"\nBelow {LEAST_RATIO}x: {len(slow)}")
    for outcome in sorted(slow, key=lambda outcome: outcome.ratio or 0):
        print(line(outcome, width))
    faulty = [outcome for outcome in outcomes if outcome.fault]
    print(f"\nRefused or wrong: {len(faulty)}")
    for outcome in faulty:
        print(f"{outcome.name:<{width}}  {outcome.fault.partition(':')[0]}")


def main(pattern: re.Pattern[str], rounds: int, round_seconds: float, as_json: bool) -> int:
    cases = [case for case in CASES if pattern.search(case.name)]
    if not cases:
        sys.exit("scripts/bench: no case matches")
    width = max(len(case.name) for case in cases)
    if not as_json:
        print_machine()
        print(f"One thread. In microseconds, the best median of {rounds} alternating rounds.\n")
        print(f"{'case':<{width}}{'Ulna':>10}{'peer':>10}{'speed-up':>10}")
    outcomes = []
    for case in cases:
        outcomes.append(race(case, rounds, round_seconds))
        if not as_json:
            print(line(outcomes[-1], width), flush=True)
    if as_json:
        results = {"rounds": rounds, "cases": outcomes, "summary": summary_of(outcomes)}
        print(json.dumps(machine() | results, indent=2, default=dataclasses.asdict))
    else:
        print_summary(outcomes, width)
    return int(any(outcome.fault for outcome in outcomes))
