import enum
from collections.abc import Callable, Sequence
from typing import Any, Protocol, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ulna._onnx_header import ModelMetadata, Shape
from ulna._types import CheckReport, Port

version: str

class Precision(enum.Enum):
    fp32 = 0
    fp16 = 1
    bf16 = 2

class Tuning(enum.Enum):
    none = 0
    quick = 1
    normal = 2
    exhaustive = 3

class Priority(enum.Enum):
    low = 0
    normal = 1
    high = 2

class Recipe:
    # The fields of ulna._session.Recipe.
    def __init__(self, **fields: object) -> None: ...
    def files(self) -> dict[bytes, memoryview]: ...
    def overridable_inputs(self) -> list[str]: ...
    def overriding(self, names: list[str], /) -> Recipe: ...
    def resized(self, shapes: Sequence[Sequence[int | None] | None], /) -> Recipe: ...
    def ports(self) -> tuple[list[Port], list[Port]]: ...
    def operator_counts(self) -> dict[str, int]: ...

def onnx_header(
    model: NDArray[np.uint8], /
) -> tuple[ModelMetadata, dict[str, Shape], dict[str, list[str]]] | None: ...

class Session:
    def __init__(self, source: Recipe | Session, /) -> None: ...
    @property
    def inputs(self) -> list[Port]: ...
    @property
    def outputs(self) -> list[Port]: ...
    @overload
    def run(
        self, inputs: dict[str, Any], /, *, out: list[Any] | None = None, timeout: float | None = None
    ) -> list[NDArray[Any]]: ...
    @overload
    def run(
        self, *inputs: ArrayLike | _SupportsDLPack, out: list[Any] | None = None, timeout: float | None = None
    ) -> list[NDArray[Any]]: ...
    def reset_state(self) -> None: ...

class _SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...

class Flag:
    is_set: bool

def run_until(session: Session, inputs: tuple[Any, ...], stop: Flag) -> list[NDArray[Any]]: ...
def submit(
    session: Session,
    inputs: tuple[Any, ...],
    priority: Priority,
    timeout: float | None,
    done: Callable[[list[NDArray[Any]] | BaseException], None],
) -> Callable[[], None]: ...
def check(
    session: Session, recipe: Recipe, inputs: tuple[Any, ...], tolerance: float | None
) -> CheckReport: ...

# The fields are those of ulna/unstable/tflite_contents.h.
class TfliteContents:
    class Level:
        is_sparse: bool
        dense_size: int
        segments: list[int]
        indices: list[int]

    class Tensor:
        name: str
        type: str
        shape: list[int]
        shape_signature: list[int]
        scales: list[float]
        zero_points: list[int]
        quantized_dimension: int
        block_size: int
        is_variable: bool
        traversal_order: list[int]
        block_map: list[int]
        levels: list[TfliteContents.Level]
        def content(self) -> bytes: ...

    class Operator:
        name: str
        inputs: list[int]
        outputs: list[int]

    class Subgraph:
        tensors: int
        operators: int
        inputs: list[int]
        outputs: list[int]
        has_variable_tensors: bool
        has_resource_variables: bool
        changes_variables: bool

    class Signature:
        key: str
        subgraph: int
        inputs: dict[str, int]
        outputs: dict[str, int]

    def __init__(self, model: bytes, /) -> None: ...
    def subgraph_count(self) -> int: ...
    def subgraph(self, index: int, /) -> Subgraph: ...
    def tensor(self, subgraph: int, index: int, /) -> Tensor: ...
    def operation(self, subgraph: int, index: int, /) -> Operator: ...
    def signatures(self) -> list[Signature]: ...

def delegate_keywords(options: dict[str, str], /) -> dict[str, Any]: ...

# For the project's own tests and benchmarks. The fields are those of ulna/unstable/report.h.
def plan(session: Session, /, *inputs: Any) -> dict[str, Any]: ...
def profile(session: Session, runs: int, /, *inputs: Any) -> dict[str, Any]: ...
def measure_limits() -> dict[str, float]: ...
def readable_operators() -> dict[str, list[str]]: ...
