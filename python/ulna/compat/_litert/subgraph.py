"""One subgraph of an interpreter: its tensors, and the session that computes them."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ulna import _native
from ulna._session import Recipe
from ulna._types import Error, Port
from ulna.compat._litert.tensors import (
    Details,
    Tensor,
    as_pairs,
    details_of,
    dtype_of,
    from_pairs,
    stored_elements,
)

Shapes = tuple[tuple[int, ...], ...]
#: An application that alternates between sizes of its inputs has few of them.
MOST_REMEMBERED_SHAPES = 64


def opened(port: Port, shape: tuple[int, ...]) -> list[int | None] | None:
    """The port's shape, with each axis open on which `shape` differs."""
    if port.shape is None or len(port.shape) != len(shape):
        return list(shape)
    return [size if size == given else None for size, given in zip(port.shape, shape, strict=True)]


class Subgraph:
    def __init__(self, contents: _native.TfliteContents, index: int, recipe: Recipe, keeps_all: bool) -> None:
        self.index = index
        self.facts = contents.subgraph(index)
        self._contents = contents
        # A constant that the file also lists as an input is not fed.
        self._inputs = [index for index in self.facts.inputs if not self.tensor(index).content()]
        self._outputs = self.facts.outputs
        self._shapes = {index: tuple(self.tensor(index).shape) for index in self._inputs + self._outputs}
        #: With `keeps_all`, the inner tensors of the last run, by their names.
        self._inner: dict[str, NDArray[Any]] = {}
        # The native recipe only borrows the model's bytes and the observer.
        inner = self._inner
        self._recipe = dataclasses.replace(
            recipe, observer=(lambda _, name, array: inner.update({name: array})) if keeps_all else None
        )
        self._source = source = self._recipe.native({})
        self._ports_for = functools.lru_cache(MOST_REMEMBERED_SHAPES)(
            lambda shapes: source.resized(shapes).ports()
        )
        self._session: _native.Session | None = None
        self._has_run = False
        #: The inputs and outputs, while they are allocated.
        self._arrays: dict[int, NDArray[Any]] = {}
        self._is_allocated = False
        self._feed: list[NDArray[Any]] = []
        #: None if an output's shape is known only after a run.
        self._results: list[NDArray[Any]] | None = None

    @property
    def has_assigned_resources(self) -> bool:
        return self._has_run and self.facts.has_resource_variables and self.facts.changes_variables

    def tensor(self, index: int) -> Tensor:
        if not 0 <= index < self.facts.tensors:
            raise ValueError(f"there is no tensor {index}; the subgraph has {self.facts.tensors}")
        return self._contents.tensor(self.index, index)

    def details(self, index: int) -> Details:
        tensor = self.tensor(index)
        return details_of(tensor, index, self._shapes.get(index, tensor.shape))

    def resize(self, index: int, shape: Sequence[int], strict: bool) -> None:
        if index not in self._inputs:
            raise RuntimeError(f"tensor {index} is not an input, so it cannot be resized")
        shape = tuple(shape)
        if shape == self._shapes[index]:
            return
        tensor = self.tensor(index)
        signature = tensor.shape_signature or tensor.shape
        pairs = zip(signature, shape, strict=False)
        if strict and (
            len(shape) != len(signature) or any(wanted not in (-1, size) for wanted, size in pairs)
        ):
            raise RuntimeError(
                f"a strict resize of {tensor.name!r} to {list(shape)} does not suit {signature}"
            )
        self._shapes[index] = shape
        self._arrays, self._is_allocated = {}, False

    def allocate(self) -> None:
        if self._is_allocated:
            return
        if any(size < 0 for index in self._inputs for size in self._shapes[index]):
            raise RuntimeError("an input has a negative dimension; call resize_tensor_input first")
        arrays = {
            index: np.zeros(self._shapes[index], dtype_of(self.tensor(index))) for index in self._inputs
        }
        self._feed = [as_pairs(arrays[index]) for index in self._inputs]
        try:
            outputs = self._prepare(tuple(array.shape for array in self._feed))
        except Error as error:
            raise RuntimeError(str(error)) from error
        shapes = [
            [size for size in port.shape if size is not None]
            for port in outputs
            if port.shape is not None and None not in port.shape
        ]
        self._results = None
        if len(shapes) == len(outputs):
            self._results = [np.zeros(shape, port.dtype) for port, shape in zip(outputs, shapes, strict=True)]
            self._keep(self._results)
        self._arrays |= arrays
        self._is_allocated = True

    def _prepare(self, shapes: Shapes) -> list[Port]:
        """Makes the session take inputs of these shapes, and gives the outputs that it then has."""
        if self._session is None:
            declared = self._source.ports()[0]
            is_declared = all(map(Port._takes, declared, shapes))
            self._session = _native.Session(self._source if is_declared else self._source.resized(shapes))
        elif not all(map(Port._takes, self._session.inputs, shapes)):
            if self.has_assigned_resources:
                raise RuntimeError(
                    "Ulna cannot keep this model's variables through a change of its fixed shapes"
                )
            # What has changed once will change again, and then the weights need not be packed again.
            self._session = _native.Session(
                self._source.resized(list(map(opened, self._session.inputs, shapes)))
            )
        elif not self.facts.has_resource_variables:
            self._session.reset_state()
        is_fixed = all(port.shape == shape for port, shape in zip(self._session.inputs, shapes, strict=True))
        return self._session.outputs if is_fixed else self._ports_for(shapes)[1]

    def _keep(self, results: Sequence[NDArray[Any]]) -> None:
        for index, result in zip(self._outputs, results, strict=True):
            if index not in self._inputs:
                self._arrays[index] = from_pairs(result, dtype_of(self.tensor(index)))
                self._shapes[index] = self._arrays[index].shape

    def invoke(self) -> None:
        if not self._is_allocated or self._session is None:
            raise RuntimeError("the tensors are not allocated; call allocate_tensors() first")
        try:
            results = self._session.run(*self._feed, out=self._results)
        except Error as error:
            raise RuntimeError(str(error)) from error
        self._has_run = True
        if self._results is None:
            self._keep(results)

    def reset_variables(self) -> None:
        """LiteRT resets the tensors that are marked as variables, and leaves resources as they are."""
        if self._session is None or not self.facts.has_variable_tensors:
            return
        if self.facts.has_resource_variables:
            raise RuntimeError(
                "Ulna cannot reset this model's variable tensors and keep its resource variables"
            )
        self._session.reset_state()

    def array(self, index: int) -> NDArray[Any]:
        """The tensor's own memory."""
        if (array := self._arrays.get(index)) is not None:
            return array
        tensor = self.tensor(index)
        if (array := stored_elements(tensor)) is not None:
            return array
        if not self._is_allocated:
            raise ValueError(f"tensor {index} is not allocated; call allocate_tensors() first")
        if index in self._outputs:
            return np.zeros(self._shapes[index], dtype_of(tensor))
        if tensor.name in self._inner and self._name_counts[tensor.name] == 1:
            return from_pairs(self._inner[tensor.name], dtype_of(tensor))
        raise ValueError(
            f"tensor {index} ({tensor.name!r}) is not kept. With experimental_preserve_all_tensors, "
            "invoke() keeps each result that it computes and that has a name of its own"
        )

    @functools.cached_property
    def _name_counts(self) -> Mapping[str, int]:
        return collections.Counter(self.tensor(index).name for index in range(self.facts.tensors))

    def assign(self, index: int, value: ArrayLike) -> None:
        given = np.asarray(value)
        if (array := self._arrays.get(index)) is None:
            name = self.tensor(index).name
            if index in self._inputs:
                raise ValueError(f"tensor {index} ({name!r}) is not allocated; call allocate_tensors() first")
            raise ValueError(f"tensor {index} ({name!r}) is not an input, so Ulna cannot set it")
        if given.shape != array.shape or given.dtype != array.dtype:
            wanted = f"{array.dtype} {list(array.shape)}"
            fault = f"is {wanted}, but was given {given.dtype} {list(given.shape)}"
            raise ValueError(f"tensor {index} ({self.tensor(index).name!r}) {fault}")
        array[...] = given
