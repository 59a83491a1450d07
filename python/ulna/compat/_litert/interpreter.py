"""Interpreter and SignatureRunner."""

from __future__ import annotations

import dataclasses
import enum
import operator
import os
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ulna import _native
from ulna._session import Recipe
from ulna._types import Error
from ulna.compat._litert.delegates import Delegate
from ulna.compat._litert.subgraph import Subgraph
from ulna.compat._litert.tensors import Details, dtype_of, int32s


class OpResolverType(enum.Enum):
    """LiteRT's sets of kernels, which all compute the same model."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class Loan:
    """The base of an array that `Interpreter.tensor` gives. It lives as long as any view of that does."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array
        self.__array_interface__ = array.__array_interface__


def read_model(path: str | os.PathLike[str] | None, content: bytes | None) -> bytes:
    if bool(path) == bool(content):
        raise ValueError("give either model_path or model_content")
    try:
        return Path(path).read_bytes() if path else bytes(content or b"")
    except OSError as error:
        raise ValueError(f"could not open {os.fspath(path or '')!r}: {error.strerror}") from None


class Interpreter:
    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
    ) -> None:
        if not isinstance(experimental_op_resolver_type, OpResolverType):
            raise ValueError(f"{experimental_op_resolver_type!r} is not an OpResolverType")
        if num_threads is not None and (not isinstance(num_threads, int) or num_threads < 1):
            raise ValueError(f"num_threads must be a whole number of 1 or more, not {num_threads!r}")
        content = read_model(model_path, model_content)
        # As in LiteRT, one thread is the default, and the first delegate gets the model.
        keywords = (
            experimental_delegates[0]._keywords if experimental_delegates else {"threads": num_threads or 1}
        )
        self._recipe = Recipe(content, **keywords)
        self._keeps_all = experimental_preserve_all_tensors
        self._loans: set[weakref.ref[Loan]] = set()
        try:
            self._contents = _native.TfliteContents(content)
            self._signatures = {signature.key: signature for signature in self._contents.signatures()}
            self._main = Subgraph(self._contents, 0, self._recipe, self._keeps_all)
        except Error as error:
            raise ValueError(f"{model_path}: {error}" if model_path else str(error)) from None
        self._subgraphs = {0: self._main}

    def _subgraph(self, index: int) -> Subgraph:
        if index not in self._subgraphs:
            if not 0 <= index < self.num_subgraphs():
                raise ValueError(f"there is no subgraph {index}; the model has {self.num_subgraphs()}")
            key = next(
                (key for key, signature in self._signatures.items() if signature.subgraph == index), ""
            )
            recipe = dataclasses.replace(self._recipe, signature=key)
            self._subgraphs[index] = Subgraph(self._contents, index, recipe, self._keeps_all)
        return self._subgraphs[index]

    def _refuse_loans(self) -> None:
        if self._loans:
            raise RuntimeError(
                "an array that tensor() gave is still alive; keep the function, not its result"
            )

    def _invoke(self, subgraph: Subgraph) -> None:
        """Each subgraph has a session of its own, which would not see what another has assigned."""
        if len(self._subgraphs) > 1 and subgraph.facts.has_resource_variables:
            others = [other for other in self._subgraphs.values() if other is not subgraph]
            if any(other.has_assigned_resources for other in others):
                raise RuntimeError(
                    "Ulna cannot share variables that change between two signatures of a model"
                )
        subgraph.invoke()

    def allocate_tensors(self) -> None:
        self._refuse_loans()
        self._main.allocate()

    def invoke(self) -> None:
        self._refuse_loans()
        self._invoke(self._main)

    def reset_all_variables(self) -> None:
        self._main.reset_variables()

    def resize_tensor_input(self, input_index: int, tensor_size: ArrayLike, strict: bool = False) -> None:
        self._refuse_loans()
        shape = np.array(tensor_size, np.int32)
        if shape.ndim != 1:
            raise ValueError(f"a shape is a list of numbers, not {tensor_size!r}")
        self._main.resize(operator.index(input_index), shape.tolist(), strict)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        self._main.assign(tensor_index, value)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> NDArray[Any]:
        return self._subgraph(subgraph_index).array(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives a view of the tensor, which must be dropped before the next `invoke`."""

        def view() -> NDArray[Any]:
            array = self._main.array(tensor_index)
            loan = Loan(array)
            self._loans.add(weakref.ref(loan, self._loans.discard))
            return np.asarray(loan).view(array.dtype)

        return view

    def get_input_details(self) -> list[Details]:
        return list(map(self._main.details, self._main.facts.inputs))

    def get_output_details(self) -> list[Details]:
        return list(map(self._main.details, self._main.facts.outputs))

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        subgraph = self._subgraph(subgraph_index)
        return list(map(subgraph.details, range(subgraph.facts.tensors)))

    def _get_ops_details(self) -> list[Details]:
        """Private in LiteRT too, but applications have no other way to list a model's operators."""

        def types(indices: Sequence[int]) -> list[type]:
            return [dtype_of(self._main.tensor(index)).type for index in indices if index >= 0]

        operations = (self._contents.operation(0, index) for index in range(self._main.facts.operators))
        return [
            {"index": index, "op_name": op.name, "inputs": int32s(op.inputs), "outputs": int32s(op.outputs)}
            | {"operand_types": types(op.inputs), "result_types": types(op.outputs)}
            for index, op in enumerate(operations)
        ]

    def num_subgraphs(self) -> int:
        return self._contents.subgraph_count()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": list(signature.inputs), "outputs": list(signature.outputs)}
            for key, signature in self._signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        if signature_key is None and len(self._signatures) == 1:
            (signature_key,) = self._signatures
        return SignatureRunner(self, signature_key)


class InterpreterWithCustomOps(Interpreter):
    def __init__(self, custom_op_registerers: Sequence[Any] | None = None, **options: Any) -> None:
        if custom_op_registerers:
            raise ValueError("Ulna cannot honour custom_op_registerers: they register operators with LiteRT")
        super().__init__(**options)


class SignatureRunner:
    def __init__(self, interpreter: Interpreter, signature_key: str | None) -> None:
        if signature_key is None or signature_key not in interpreter._signatures:
            raise ValueError(
                f"signature_key is {signature_key!r}, but the model has {list(interpreter._signatures)}"
            )
        signature = interpreter._signatures[signature_key]
        self._interpreter = interpreter
        self._subgraph = interpreter._subgraph(signature.subgraph)
        self._inputs, self._outputs = signature.inputs, signature.outputs

    def __call__(self, **inputs: NDArray[Any]) -> dict[str, NDArray[Any]]:
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the signature takes {list(self._inputs)}, but was given {list(inputs)}")
        for name, index in self._inputs.items():
            self._subgraph.resize(index, inputs[name].shape, strict=False)
        self._subgraph.allocate()
        for name, index in self._inputs.items():
            self._subgraph.assign(index, inputs[name])
        self._interpreter._invoke(self._subgraph)
        return {name: self._subgraph.array(index).copy() for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(index) for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(index) for name, index in self._outputs.items()}
