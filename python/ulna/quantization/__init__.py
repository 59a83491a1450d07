"""Makes a float ONNX model faster with 8-bit layers, within a bound on its error.

report = ulna.quantization.quantize("model.onnx", samples, "small.onnx", max_error=0.05)
"""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from numpy.typing import ArrayLike

from ulna._types import Error
from ulna.quantization._progress import Progress
from ulna.quantization._report import FloatLayer, Report

__all__ = ["FloatLayer", "Report", "quantize"]

_DEFAULT_MAX_ERROR = 0.05


def quantize(
    model: str | os.PathLike[str],
    samples: Iterable[Mapping[str, ArrayLike]],
    output: str | os.PathLike[str],
    *,
    max_error: float = _DEFAULT_MAX_ERROR,
    threads: int = 0,
    progress: bool = True,
) -> Report:
    """Writes the model as a QDQ ONNX file, unless no such file is both faster and within the bound.

    Args:
        model: The path of a float ONNX model.
        samples: Typical inputs, each a dict of arrays by input name. They are read once.
        output: The path to write. The report's `written` says whether it was.
        max_error: The largest relative L2 error of each output, and of each part of one that mixes scales.
        threads: As for `ulna.load`. The result must be faster with this many.
        progress: Shows on standard error what is being done.
    """
    _require_onnx()
    from ulna.quantization import _pipeline

    return _pipeline.run(Path(model), samples, Path(output), max_error, threads, Progress(progress))


def _require_onnx() -> None:
    if importlib.util.find_spec("onnx") is None:
        raise Error("quantizing needs the onnx package; install it with: pip install onnx", "unsupported")
