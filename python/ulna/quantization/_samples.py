"""Checks the samples, and keeps them on disk so that they can be read many times in constant memory."""

from __future__ import annotations

import os
import pickle
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ulna._arrays import conform
from ulna._session import Session
from ulna._types import Error, Port

Array = NDArray[Any]
Arrays = dict[str, Array]

#: Two calibrate, and two are needed to see how the error varies.
FEWEST_SAMPLES = 4
MOST_HELD_OUT = 128


class Spool:
    """Dicts of arrays in a private, empty file. Each is known by its offset."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def add(self, arrays: Arrays) -> int:
        offset = self._file.seek(0, os.SEEK_END)
        pickle.dump(arrays, self._file, pickle.HIGHEST_PROTOCOL)
        return offset

    def __getitem__(self, offset: int) -> Arrays:
        self._file.seek(offset)
        arrays: Arrays = pickle.load(self._file)
        return arrays


@dataclass(frozen=True)
class Samples:
    spool: Spool
    #: Both are offsets in the spool, in random order.
    calibration: list[int]
    held_out: list[int]


def checked(sample: Mapping[str, ArrayLike], ports: Sequence[Port], label: str) -> Arrays:
    """The sample as dense arrays, if it suits the model's inputs."""

    def refusal(fault: str) -> Error:
        return Error(f"{label}: {fault}", "invalid_argument")

    names = [port.name for port in ports]
    if not isinstance(sample, Mapping):
        raise refusal(
            f"must be a dict of arrays for the inputs {names}, but is of type {type(sample).__name__}"
        )
    if set(sample) != set(names):
        raise refusal(f"has {list(sample)}, but the model's inputs are {names}")
    arrays = {}
    for port in ports:
        try:
            array = conform(sample[port.name], port.dtype.name, port.name)
        except Error as error:
            raise refusal(str(error)) from None
        if not port._takes(array.shape):
            raise refusal(f"input {port.name!r} takes the shape {port.shape}, but got {array.shape}")
        if np.isnan(array).any():
            raise refusal(f"input {port.name!r} holds a NaN")
        arrays[port.name] = array
    return arrays


def gather(samples: Iterable[Mapping[str, ArrayLike]], model: Session, spool: Spool) -> Samples:
    """Holds out a third, chosen at random because samples often come sorted."""
    if isinstance(samples, Mapping | str | os.PathLike):
        raise Error("samples must be an iterable of dicts of arrays, such as a list", "invalid_argument")
    offsets = []
    for index, sample in enumerate(samples):
        feed = checked(sample, model.inputs, f"sample {index}")
        # Only a run shows whether the sizes of open dimensions suit the model.
        try:
            model.run(feed)
        except Error as error:
            raise Error(f"sample {index}: the model cannot run on it: {error}", error.kind) from None
        offsets.append(spool.add(feed))
    if len(offsets) < FEWEST_SAMPLES:
        count = f"too few samples ({len(offsets)})" if offsets else "no samples"
        message = f"there are {count}; at least {FEWEST_SAMPLES} are needed, and about 100 are best"
        raise Error(message, "invalid_argument")
    np.random.default_rng(0).shuffle(offsets)
    held_out = min(max(len(offsets) // 3, FEWEST_SAMPLES // 2), MOST_HELD_OUT)
    return Samples(spool, offsets[held_out:], offsets[:held_out])
