"""A file's tensors, as LiteRT describes them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulna import _native
from ulna._types import numpy_type

Tensor = _native.TfliteContents.Tensor
Details = dict[str, Any]

#: The format's other types have NumPy's names, in capitals.
NUMPY_NAMES = {
    "STRING": "bytes",
    "RESOURCE": "object",
    "VARIANT": "object",
    "INT2": "int8",
    "INT4": "int8",
    "UINT4": "uint8",
}


def dtype_of(tensor: Tensor) -> np.dtype[Any]:
    try:
        return numpy_type(NUMPY_NAMES.get(tensor.type, tensor.type.lower()))
    except TypeError:
        raise ValueError(f"NumPy has no type for tensor {tensor.name!r}, which is {tensor.type}") from None


def int32s(numbers: Sequence[int]) -> NDArray[np.int32]:
    return np.array(numbers).astype(np.int32)


def sparsity_of(tensor: Tensor) -> Details:
    if not tensor.levels:
        return {}
    levels = [
        {"format": 1, "array_segments": int32s(level.segments), "array_indices": int32s(level.indices)}
        if level.is_sparse
        else {"format": 0, "dense_size": level.dense_size}
        for level in tensor.levels
    ]
    blocks = {"block_map": int32s(tensor.block_map)} if tensor.block_map else {}
    return {"traversal_order": int32s(tensor.traversal_order), **blocks, "dim_metadata": levels}


def details_of(tensor: Tensor, index: int, shape: Sequence[int]) -> Details:
    scales = tensor.scales
    zero_points = np.resize(int32s(tensor.zero_points), len(scales))
    return {
        "name": tensor.name,
        "index": index,
        "shape": int32s(shape),
        "shape_signature": int32s(tensor.shape_signature or shape),
        "dtype": dtype_of(tensor).type,
        "quantization": (scales[0], int(zero_points[0])) if len(scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(scales, np.float32),
            "zero_points": zero_points,
            "quantized_dimension": tensor.quantized_dimension if scales else 0,
            "block_size": tensor.block_size,
        },
        "sparsity_parameters": sparsity_of(tensor),
    }


def stored_elements(tensor: Tensor) -> NDArray[Any] | None:
    """A constant's elements. None if the tensor is not a constant."""
    if not (content := tensor.content()):
        return None
    dtype = dtype_of(tensor)
    if tensor.levels or dtype.itemsize * np.prod(tensor.shape, dtype=np.int64) != len(content):
        raise ValueError(f"tensor {tensor.name!r} is not stored as a dense array")
    return np.frombuffer(content, dtype).reshape(tensor.shape)


def as_pairs(array: NDArray[Any]) -> NDArray[Any]:
    """Ulna takes complex numbers as real ones along a last axis of 2. This shares the array's memory."""
    return array[..., np.newaxis].view(array.real.dtype) if array.dtype.kind == "c" else array


def from_pairs(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    return array.view(dtype)[..., 0] if dtype.kind == "c" else array
