"""OrtValue, for tensors in the host's memory."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ulna._types import numpy_type

#: ONNX's numbers for the element types, by NumPy's names.
ELEMENT_TYPES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
    "bfloat16": 16,
}


def type_name(dtype: np.dtype[Any]) -> str:
    element = {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
    return f"tensor({element})"


def dtype_of(element_type: DTypeLike | int) -> np.dtype[Any]:
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    for name, number in ELEMENT_TYPES.items():
        if number == element_type:
            return numpy_type(name)
    raise RuntimeError(f"Ulna has no arrays of ONNX's element type {element_type}")


def require_host(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise RuntimeError(f"Ulna keeps these tensors on the device 'cpu', not on {device_type!r}")


def array_at(address: int, shape: Sequence[int], element_type: DTypeLike | int) -> NDArray[Any]:
    """A view of memory that the caller keeps alive."""
    dtype = dtype_of(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size == 0:
        return np.empty(shape, dtype)
    if not address:
        raise RuntimeError("the buffer's address is null")
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), dtype).reshape(shape)


class OrtValue:
    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """Shares the array's memory, if that is dense."""
        require_host(device_type)
        if not isinstance(numpy_obj, np.ndarray) or numpy_obj.dtype.name not in ELEMENT_TYPES:
            raise RuntimeError("an OrtValue is made from a NumPy array of numbers")
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], /, onnx_element_type: int) -> OrtValue:
        return cls(np.asarray(data, order="C").view(dtype_of(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        require_host(device_type)
        return cls(np.zeros(shape, dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> NDArray[Any]:
        return self._array.view()

    def update_inplace(self, data: NDArray[Any] | OrtValue) -> None:
        array = np.asarray(data)
        if (array.size, array.dtype) != (self._array.size, self._array.dtype):
            wanted = f"{self._array.size} elements of {self._array.dtype}"
            raise RuntimeError(f"the OrtValue has {wanted}, but was given {array.size} of {array.dtype}")
        self._array[...] = array.reshape(self._array.shape)

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return type_name(self._array.dtype)

    def element_type(self) -> int:
        return ELEMENT_TYPES[self._array.dtype.name]

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self._array.astype(dtype or self._array.dtype, copy=bool(copy))

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()
