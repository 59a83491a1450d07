"""The only source of times, which tests replace."""

from __future__ import annotations

import time
from collections.abc import Sequence

import ulna
from ulna.quantization._samples import Arrays

FEWEST_ROUNDS = 5


def measure(trials: Sequence[tuple[ulna.Session, Arrays]], seconds: float) -> list[float]:
    """The time of each model on its feed, from about `seconds` of runs in all.

    The models take turns, and the best run counts, so other work on the machine does not favour one of them.
    """
    outputs = [session.run(feed) for session, feed in trials]
    best = [float("inf")] * len(trials)
    rounds = 0
    end = time.perf_counter() + seconds
    while rounds < FEWEST_ROUNDS or time.perf_counter() < end:
        for index, (session, feed) in enumerate(trials):
            # The second run finds the caches as a steady stream of runs would.
            for _ in range(2):
                start = time.perf_counter()
                session.run(feed, out=outputs[index])
                best[index] = min(best[index], time.perf_counter() - start)
        rounds += 1
    return best
