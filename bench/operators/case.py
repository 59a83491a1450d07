"""What the cases of both formats have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bench.engines import Arrays, Engine
from bench.operators.operands import Operand
from bench.oracle import FP16_SHARE, SHARES, Oracle
from bench.precision import Numbers


@dataclass(frozen=True)
class Written:
    file: Path
    # This is the same file, unless the peer lacks the operator.
    peer_file: Path
    inputs: Arrays
    oracle: Oracle


@dataclass(frozen=True)
class Case(ABC):
    format: ClassVar[str]
    peer: ClassVar[type[Engine]]

    operator: str
    form: str
    operands: list[Operand | None]
    # The results of a quantized operator have a scale.
    results: list[Operand]
    # A hybrid operator quantizes its float input as it runs, and each engine may do so in its own way.
    is_hybrid: bool

    @property
    def name(self) -> str:
        first = next(operand for operand in self.operands if operand and not operand.is_constant)
        return f"{self.format.lower()} {self.operator} {first.dtype} {self.form}".strip()

    @property
    def operators(self) -> list[str]:
        """The operators that the case covers."""
        return [self.operator]

    @abstractmethod
    def write(self, folder: Path) -> Written: ...

    def oracle(self, expected: Arrays) -> Oracle:
        """Holds an operator to the bounds of docs/accuracy.md, with no allowance for whole models."""

        def tolerance(values: NDArray[Any], result: Operand) -> float:
            largest = float(np.abs(values.astype(np.float64)).max(initial=0))
            if values.dtype == np.float16:
                return FP16_SHARE * largest
            if values.dtype.kind == "f":
                return SHARES[Numbers.HYBRID if self.is_hybrid else Numbers.FLOAT] * largest
            if result.scale is None:
                return 0
            return SHARES[Numbers.SIXTEEN_BIT] * largest if values.dtype == np.int16 else 1

        return Oracle(expected, [tolerance(*pair) for pair in zip(expected, self.results, strict=True)])
