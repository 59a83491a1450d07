"""Running summaries of a value, whose size does not depend on the number of samples."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ulna.quantization._samples import Array

STEPS = 255
BINS = 8192
RECORDS = 3
#: After n samples, a range gets at least ROOM / n of itself as room, since few samples miss the extremes.
ROOM = 16
MOST_ROOM = 0.4
#: Rare, large activations are often what a detector responds to, so clipping counts for more than rounding.
CLIPPING_WEIGHT = 64
#: The shares of the observed range that are tried, at each end.
SHARES = np.linspace(1, 0.25, 49)


@dataclass(frozen=True)
class Encoding:
    """A value is (byte - zero_point) * scale."""

    scale: np.float32
    zero_point: np.uint8

    @staticmethod
    def spanning(low: float, high: float) -> Encoding:
        """For low <= 0 <= high."""
        scale = np.float32(max((high - low) / STEPS, 1e-20) if high > low else 1)
        return Encoding(scale, np.uint8(round(-low / float(scale))))


class Channels:
    """The largest magnitude, the mean and the variance of each channel."""

    def __init__(self, count: int) -> None:
        self.peaks = np.zeros(count)
        self._sums = np.zeros(count)
        self._squares = np.zeros(count)
        self._rows = 0

    def add(self, array: Array, axis: int) -> None:
        if array.size == 0:
            return
        blocks = array.reshape(math.prod(array.shape[:axis]), len(self.peaks), -1)
        self.peaks = np.maximum(self.peaks, np.abs(blocks).max((0, 2)))
        self._sums += blocks.sum((0, 2))
        self._squares += np.einsum("ijk,ijk->j", blocks, blocks)
        self._rows += array.size // len(self.peaks)

    def scale(self, factors: Array) -> None:
        self.peaks = self.peaks * factors
        self._sums *= factors
        self._squares *= factors**2

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self._squares).all())

    @property
    def means(self) -> Array:
        return self._sums / max(self._rows, 1)

    @property
    def variances(self) -> Array:
        variances: Array = np.maximum(self._squares / max(self._rows, 1) - self.means**2, 0)
        return variances


class Histogram:
    """Counts values in bins around zero, and merges neighbours whenever the range has to double."""

    def __init__(self) -> None:
        self.is_finite = True
        self._counts = np.zeros(BINS, np.int64)
        self._limit = 2.0**-60
        self._arrays = 0
        #: The extremes of the few arrays that reached furthest, the furthest first.
        self._lows: list[float] = []
        self._highs: list[float] = []

    def add(self, array: Array) -> None:
        low, high = float(array.min(initial=0)), float(array.max(initial=0))
        self.is_finite &= math.isfinite(high - low)
        if not self.is_finite:
            return
        self._arrays += 1
        self._lows = sorted([*self._lows, low])[:RECORDS]
        self._highs = sorted([*self._highs, high], reverse=True)[:RECORDS]
        while max(-low, high) >= self._limit:
            self._counts = np.pad(self._counts[::2] + self._counts[1::2], BINS // 4)
            self._limit *= 2
        positions = array.ravel() * np.float32(BINS / 2 / self._limit)
        positions += BINS // 2
        # Rounding can carry a position just past the last bin.
        counts = np.bincount(positions.astype(np.intp), minlength=BINS + 1)
        self._counts += counts[:BINS]
        self._counts[-1] += counts[BINS]

    def safe_range(self) -> tuple[float, float]:
        """The best range, with room for new samples to break the records by as much as these did.

        A value with a true limit, such as a pixel, reaches it again and again, and so gets no room.
        """
        low, high = self.best_range()
        share = min(ROOM / self._arrays, MOST_ROOM)

        def room(records: list[float]) -> float:
            gap = abs(records[0] - records[-1])
            return max(gap, share * abs(records[0])) if gap else 0

        return low - room(self._lows), high + room(self._highs)

    def best_range(self) -> tuple[float, float]:
        """The range with the least squared error from rounding and clipping. It includes zero."""
        filled = np.flatnonzero(self._counts)
        # Zero is stored exactly, and half of a ReLU's results are zero.
        filled = filled[filled != BINS // 2]
        counts = self._counts[filled]
        centres = np.clip((filled + 0.5 - BINS / 2) * (2 * self._limit / BINS), self._lows[0], self._highs[0])
        lows, highs = self._lows[0] * SHARES[:, None], self._highs[0] * SHARES[:, None]
        below = (np.maximum(lows - centres, 0) ** 2 * counts).sum(1, keepdims=True)
        above = (np.maximum(centres - highs, 0) ** 2 * counts).sum(1, keepdims=True)
        errors = ((highs.T - lows) / STEPS) ** 2 / 12 * counts.sum() + CLIPPING_WEIGHT * (below + above.T)
        low, high = np.unravel_index(errors.argmin(), errors.shape)
        return float(lows[low, 0]), float(highs[high, 0])
