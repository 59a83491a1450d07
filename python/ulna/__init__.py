"""Ulna runs trained neural networks.

session = ulna.load("model.tflite")
outputs = session.run(image)
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Literal

from ulna import _native
from ulna._native import Session
from ulna._types import Error, Port

__all__ = ["Error", "Port", "Session", "delegate_path", "load"]
__version__ = _native.version


def load(
    model: str | os.PathLike[str] | bytes | bytearray | memoryview,
    *,
    backends: Sequence[str] = ("cpu",),
    threads: int = 0,
    precision: Literal["fp32", "fp16", "bf16"] = "fp32",
    strict: bool = False,
    signature: str = "",
) -> Session:
    """Reads a model from a path or from its bytes, and makes it ready to run.

    Args:
        model: A .tflite or .onnx model. A file is mapped, so do not change it while the session lives.
        backends: In order of preference. A node that none of them takes goes to "cpu", then "reference".
        threads: The most threads that one run uses. 0 means every big core that the process may use.
        precision: The least precision in which a float model may be computed.
        strict: Makes it an error for a node to run on a backend that `backends` does not name.
        signature: Which signature of a TFLite model to load. The default is the main subgraph.
    """
    if precision not in _native.Precision.__members__:
        raise Error(f"precision is {precision!r}, but must be 'fp32', 'fp16' or 'bf16'", "invalid_argument")
    source = bytes(model) if isinstance(model, bytes | bytearray | memoryview) else os.fspath(model)
    names = [backends] if isinstance(backends, str) else list(backends)
    return _native.open(source, names, threads, _native.Precision[precision], strict, signature)


def delegate_path() -> str:
    """The library that makes Ulna a LiteRT delegate, for LiteRT's `load_delegate`."""
    return os.path.join(os.path.dirname(_native.__file__), "libulna_delegate.so")
