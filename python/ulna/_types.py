from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np


class Error(Exception):
    """What Ulna raises.

    `kind` is invalid_model, unsupported, invalid_argument, limit, device, io or cancelled.
    """

    def __init__(self, message: str, kind: str) -> None:
        super().__init__(message, kind)
        self.kind = kind

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True)
class Port:
    """A model's input or output."""

    name: str
    dtype: np.dtype[Any]
    #: None stands for an open dimension, or for the whole shape if not even its rank is known.
    shape: tuple[int | None, ...] | None
    #: real = (stored - zero point) * scale. Both are empty unless the port is quantized.
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]

    def _takes(self, shape: tuple[int, ...]) -> bool:
        if self.shape is None:
            return True
        pairs = zip(self.shape, shape, strict=False)
        return len(shape) == len(self.shape) and all(wanted in (None, size) for wanted, size in pairs)


@dataclass(frozen=True)
class Finding:
    """A step that `Session.check` points to, and the element of its result that is furthest off."""

    #: The model's own nodes that the step computes, each as "name (OPERATOR)".
    nodes: tuple[str, ...]
    backend: str
    #: The name of the result.
    value: str
    #: For floats, a share of the largest expected magnitude. For integers, steps.
    error: float
    allowed: float
    index: tuple[int, ...]
    actual: float
    expected: float


@dataclass(frozen=True)
class BackendShare:
    """How much of a model one backend ran in `Session.check`."""

    steps: int
    #: The model's own nodes that those steps compute.
    nodes: int
    #: Arithmetic as the model defines it, a multiply-add counting as 2.
    operations: int


@dataclass(frozen=True)
class CheckReport:
    passed: bool
    #: The first step that is wrong even when given the reference's own inputs.
    wrong: Finding | None
    #: The first at which errors that are each small enough have added up to too much.
    drift: Finding | None
    #: The first that gives a NaN, or an infinity where the reference has none.
    not_finite: Finding | None
    #: Why a run failed that the reference completes, or why the first backend ran nothing. Else empty.
    failure: str
    #: The session's backends, in their order, and then any others that ran a step.
    backends: dict[str, BackendShare] = field(default_factory=dict, compare=False)


def numpy_type(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        try:
            import ml_dtypes  # noqa: F401 (teaches NumPy the name)
        except ImportError:
            raise Error("bfloat16 inputs and outputs need the ml_dtypes package", "unsupported") from None
    return np.dtype(name)


def make_port(
    name: str,
    dtype: str,
    dims: tuple[int, ...] | None,
    scales: tuple[float, ...],
    zero_points: tuple[int, ...],
) -> Port:
    shape = None if dims is None else tuple(None if dim < 0 else dim for dim in dims)
    return Port(name, numpy_type(dtype), shape, scales, zero_points)
