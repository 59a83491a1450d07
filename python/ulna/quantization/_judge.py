"""Measures a model's error against the original, and estimates how large it may be on other samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import ulna
from ulna.quantization._parts import Part
from ulna.quantization._samples import Array, Arrays, Spool

#: Covers other engines, whose roundings fall otherwise, and the choice of a model that did well by luck.
SAFETY_FACTOR = 1.1
#: A few samples may all miss the rare inputs that have the most error. This many double the estimate.
FEW_SAMPLES = 2


def ratio(errors: Array, energies: Array) -> Array:
    """No error in nothing is no error."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(errors == 0, 0, errors / energies)


@dataclass(frozen=True)
class Comparison:
    """Sums of squares, with a row for each sample and a column for each part."""

    differences: Array
    energies: Array

    @property
    def errors(self) -> Array:
        """Each part's relative L2 error over all the samples."""
        errors: Array = np.sqrt(ratio(self.differences.sum(0), self.energies.sum(0)))
        return errors

    @property
    def upper_error(self) -> float:
        """What no part's error is likely to pass on as many other samples.

        The jackknife gives the standard error, so a result that rests on a few samples gets a wide margin.
        """
        if not np.isfinite(self.errors).all():
            return np.inf
        count = len(self.energies)
        others = 1 - np.eye(count)
        # A part that is zero in all samples but one says nothing when that one is left out.
        energies = others @ self.energies
        without_one = np.where(energies > 0, np.sqrt(ratio(others @ self.differences, energies)), self.errors)
        standard_errors = np.sqrt((count - 1) * without_one.var(0))
        # This is near Student's t for 99.5%. Both sets of samples vary, which doubles the variance.
        quantile = 2.6 + 6 / (count - 1)
        factor = SAFETY_FACTOR * (1 + FEW_SAMPLES / count)
        return float(factor * (self.errors + quantile * np.sqrt(2) * standard_errors).max())


class Judge:
    def __init__(self, original: ulna.Session, spool: Spool, parts: Sequence[Part], threads: int) -> None:
        self.parts = parts
        self._original = original
        self._spool = spool
        self._threads = threads
        self._expected: dict[int, int] = {}

    def compare(self, model: bytes, samples: Sequence[int]) -> Comparison:
        session = ulna.load(model, threads=self._threads)
        sums = np.empty((2, len(samples), len(self.parts)))
        for row, sample in enumerate(samples):
            feed = self._spool[sample]
            if sample not in self._expected:
                self._expected[sample] = self._spool.add(outputs_of(self._original, feed))
            expected, actual = self._spool[self._expected[sample]], outputs_of(session, feed)
            squares = {name: squared(actual[name], array) for name, array in expected.items()}
            for column, part in enumerate(self.parts):
                sums[:, row, column] = [part.of(array).sum() for array in squares[part.output]]
        return Comparison(*sums)


def outputs_of(session: ulna.Session, feed: Arrays) -> Arrays:
    # Random operators with a seed then draw the same numbers in both models.
    session.reset_state()
    return {port.name: array for port, array in zip(session.outputs, session.run(feed), strict=True)}


def squared(actual: Array, expected: Array) -> tuple[Array, Array]:
    """The squares of the differences and of the expected values. Shapes, NaNs and infinities must match."""
    expected = expected.astype(np.float64)
    energies = np.where(np.isfinite(expected), expected**2, 0)
    if actual.shape != expected.shape:
        return np.full([max(size, 1) for size in expected.shape], np.inf), energies
    actual = actual.astype(np.float64)
    differences = (actual - expected) ** 2
    if not np.isfinite(differences).all():
        is_same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        differences = np.where(is_same, 0, np.where(np.isnan(differences), np.inf, differences))
    return differences, energies
