import enum
from typing import Any, final, overload

from numpy.typing import ArrayLike, NDArray

from ulna._types import Port

version: str

class Precision(enum.Enum):
    fp32 = 0
    fp16 = 1
    bf16 = 2

@final
class Session:
    @property
    def inputs(self) -> list[Port]: ...
    @property
    def outputs(self) -> list[Port]: ...
    @overload
    def run(
        self, inputs: dict[str, Any], /, *, out: list[NDArray[Any]] | None = None
    ) -> list[NDArray[Any]]: ...
    @overload
    def run(self, *inputs: ArrayLike, out: list[NDArray[Any]] | None = None) -> list[NDArray[Any]]: ...
    def reset_state(self) -> None: ...
    def clone(self) -> Session: ...

def open(
    model: str | bytes, backends: list[str], threads: int, precision: Precision, strict: bool, signature: str
) -> Session: ...

# For the project's own tests and benchmarks. The fields are those of ulna/unstable/report.h.
def plan(session: Session, /, *inputs: Any) -> dict[str, Any]: ...
def profile(session: Session, runs: int, /, *inputs: Any) -> dict[str, Any]: ...
def measure_limits() -> dict[str, float]: ...
def readable_operators() -> dict[str, list[str]]: ...
