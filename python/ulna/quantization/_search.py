"""Chooses the layers that get 8 bits."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ulna.quantization._calibration import Calibration
from ulna.quantization._judge import Comparison, Judge, ratio
from ulna.quantization._network import Network
from ulna.quantization._progress import Progress
from ulna.quantization._samples import Array, Samples
from ulna.quantization._savings import Savings
from ulna.quantization._writer import write

TOO_SLOW = "int8 does not make it faster"
TOO_COARSE = "it adds too much error for the time that it saves"
ISOLATED = "int8 does not make it faster between neighbours that are in float"

#: How many calibration samples each model is checked on, and how many of those each single layer is tried on.
CHECKED_SAMPLES = 64
PROBES = 8
#: Each try is a chance to fit the held-out samples by luck, so there are few.
SECOND_CHANCES = 10
#: Stands for an infinite squared error where errors are added up.
HOPELESS = 1e6


@dataclass(frozen=True)
class Candidate:
    """A model that is within the bound."""

    content: bytes
    held_out: Comparison
    #: The reason for each layer that stays in float.
    reasons: dict[str, str]


@dataclass
class Search:
    network: Network
    calibration: Calibration
    savings: Savings
    judge: Judge
    samples: Samples
    max_error: float
    progress: Progress

    def __post_init__(self) -> None:
        self._layers = list(self.calibration.quantization.weights)
        self._checked = self.samples.calibration[:CHECKED_SAMPLES]
        self._verdicts: dict[bytes, Comparison | None] = {}

    def gainful(self) -> Array:
        """The layers that are left when those that save no time are dropped, the worst first."""
        choice = np.ones(len(self._layers), bool)
        while (savings := np.where(choice, self.savings.each(choice), np.inf)).min() <= 0:
            choice[savings.argmin()] = False
        return choice

    def candidates(self) -> Iterator[Candidate]:
        """Ever fewer layers in 8 bits, starting with the choice that should be fastest."""
        gainful = self.gainful()
        if not gainful.any():
            return
        if self._verdict(gainful):
            yield self._candidate(gainful, gainful)
        sensitivities = self._sensitivities(gainful)
        choices = list(retreat(gainful, self.savings, sensitivities))
        # Errors fall along the list, though not strictly, so each choice is still checked by itself.
        start = bisect.bisect_left(choices, True, key=lambda choice: self._verdict(choice) is not None)
        remaining = sorted(choices[start:], key=self.savings.total, reverse=True)
        within = filter(self._verdict, remaining)
        choice = self._advance(next(within, np.zeros_like(gainful)), gainful, sensitivities)
        if choice.any():
            yield self._candidate(choice, gainful)
        # These are wanted only if the predicted times were wrong, so each differs clearly from the last.
        for smaller in remaining:
            if smaller.sum() <= choice.sum() * 2 / 3 and self._verdict(smaller):
                choice = smaller
                yield self._candidate(choice, gainful)

    def _advance(self, choice: Array, gainful: Array, sensitivities: Array) -> Array:
        """Takes back layers that fit, since harmless ones may have been dropped before a harmful one."""
        untried = gainful & ~choice
        for _ in range(SECOND_CHANCES):
            worths = np.where(untried, worth(self.savings.each(choice), sensitivities, gainful), 0)
            if worths.max() <= 0:
                break
            larger = choice.copy()
            larger[worths.argmax()] = True
            untried[worths.argmax()] = False
            if self._verdict(larger):
                choice = larger
        return choice

    def _content(self, choice: Array) -> bytes:
        members = self.calibration.regions.around(itertools.compress(self._layers, choice))
        return bytes(write(self.network, self.calibration.quantization, members).SerializeToString())

    def _candidate(self, choice: Array, gainful: Array) -> Candidate:
        held_out = self._verdict(choice)
        assert held_out
        causes = np.where(gainful, np.where(self.savings.each(choice) > 0, TOO_COARSE, ISOLATED), TOO_SLOW)
        reasons = {self._layers[index]: str(causes[index]) for index in np.flatnonzero(~choice)}
        return Candidate(self._content(choice), held_out, reasons)

    def _verdict(self, choice: Array) -> Comparison | None:
        """The comparison on the held-out samples, if the choice is within the bound."""
        key = choice.tobytes()
        if key not in self._verdicts:
            content = self._content(choice)
            held_out = self.judge.compare(content, self.samples.held_out)
            error = held_out.upper_error
            # A rare kind of sample may have fallen to calibration only.
            if error <= self.max_error:
                error = max(error, self.judge.compare(content, self._checked).upper_error)
            self._verdicts[key] = held_out if error <= self.max_error else None
            count = f"{choice.sum()} of {len(choice)}"
            self.progress.say(f"With {count} layers in int8, the error may reach {error:.4f}")
        return self._verdicts[key]

    def _probes(self, choice: Array) -> Sequence[int]:
        """Half are the samples that the error mostly comes from, and half are any others."""
        comparison = self.judge.compare(self._content(choice), self._checked)
        shares = np.nan_to_num(ratio(comparison.differences, comparison.energies.sum(0)), nan=HOPELESS).max(1)
        worst = [self._checked[index] for index in np.argsort(-shares)[: PROBES // 2]]
        return list(dict.fromkeys([*worst, *self._checked]))[:PROBES]

    def _sensitivities(self, choice: Array) -> Array:
        """For each chosen layer, a row with the squared error of each part if it alone is quantized."""
        probes = self._probes(choice)
        regions = self.calibration.regions
        members = regions.around(itertools.compress(self._layers, choice))
        squares = np.zeros((len(choice), len(self.judge.parts)))
        for index in self.progress.over(np.flatnonzero(choice).tolist(), "Trying layers"):
            layer = self._layers[index]
            model = write(
                self.network, self.calibration.quantization, {layer}, regions.rounded_after(layer, members)
            )
            squares[index] = self.judge.compare(model.SerializeToString(), probes).errors ** 2
        return np.minimum(squares, HOPELESS)


def retreat(choice: Array, savings: Savings, sensitivities: Array) -> Iterator[Array]:
    """Ever smaller choices. The layer with the most error for the least time saved is dropped first."""
    while choice.any():
        yield choice
        worths = np.where(choice, worth(savings.each(choice), sensitivities, choice), np.inf)
        choice = choice.copy()
        choice[worths.argmin()] = False


def worth(seconds: Array, sensitivities: Array, choice: Array) -> Array:
    """Each layer's saving for its error, or the saving itself if it is a loss."""
    # Independent errors add up in squares. The parts that the choice leaves furthest off count most.
    totals = choice @ sensitivities
    errors = sensitivities @ ratio(totals, totals.max()) ** 2
    return np.where(seconds > 0, seconds / np.maximum(errors, 1e-30), seconds)
