"""I/O binding: inputs and outputs that are named once, for many runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike, NDArray

from ulna._types import Error
from ulna.compat._ort.options import RunOptions
from ulna.compat._ort.values import OrtValue, array_at, require_host

if TYPE_CHECKING:
    from ulna.compat._ort.session import InferenceSession


class IOBinding:
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._inputs: dict[str, NDArray[Any]] = {}
        #: None stands for an output that each run allocates.
        self._destinations: dict[str, NDArray[Any] | None] = {}
        self._results: list[NDArray[Any]] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        if name not in self._session._input_names and name not in self._session._session._overridable:
            raise RuntimeError(f"there is no input {name!r}")
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue.numpy())

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_host(device_type)
        self.bind_cpu_input(name, array_at(buffer_ptr, shape, element_type))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is None:
            self._destinations[name] = None
            return
        if element_type is None or shape is None:
            raise ValueError(f"the buffer for {name!r} needs an element_type and a shape")
        require_host(device_type)
        self._destinations[name] = array_at(buffer_ptr, shape, element_type)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._destinations[name] = ortvalue.numpy()

    def get_outputs(self) -> list[OrtValue]:
        return list(map(OrtValue, self._results))

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [result.copy() for result in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs = {}

    def clear_binding_outputs(self) -> None:
        self._destinations, self._results = {}, []

    def synchronize_inputs(self) -> None:
        """The host's memory needs no waiting for."""

    def synchronize_outputs(self) -> None:
        """The host's memory needs no waiting for."""

    def _run(self, options: RunOptions | None) -> None:
        """Results are copied into place afterwards, because one buffer may be both an input and an output."""
        if not self._destinations:
            raise RuntimeError("no output is bound")
        try:
            results = self._session._run(list(self._destinations), self._inputs, options)
        except Error as error:
            raise RuntimeError(str(error)) from error
        for (name, destination), result in zip(self._destinations.items(), results, strict=True):
            if destination is not None and (destination.dtype, destination.shape) != (
                result.dtype,
                result.shape,
            ):
                bound = f"{destination.dtype} {destination.shape}"
                raise RuntimeError(
                    f"output {name!r} is {result.dtype} {result.shape}, but is bound to {bound}"
                )
        for position, destination in enumerate(self._destinations.values()):
            if destination is not None:
                destination[...] = results[position]
                results[position] = destination
        self._results = results
