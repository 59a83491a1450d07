"""Relative L2 errors against the float model in ONNX Runtime without optimizations."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

import ulna

Feeds = Iterable[Mapping[str, NDArray[Any]]]
#: For each of a model's outputs, the results of all the runs.
Results = list[list[NDArray[Any]]]


def in_onnx_runtime(path: Path, feeds: Feeds) -> Results:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    return list(map(list, zip(*(session.run(None, feed) for feed in feeds), strict=True)))


def in_ulna(path: Path, feeds: Feeds) -> Results:
    session = ulna.load(path, threads=1)
    return list(map(list, zip(*(session.run(dict(feed)) for feed in feeds), strict=True)))


def relative_error(actual: Sequence[NDArray[Any]], expected: Sequence[NDArray[Any]]) -> float:
    a, b = (np.concatenate(arrays, axis=None, dtype=np.float64) for arrays in (actual, expected))
    return float(np.linalg.norm(a - b) / np.linalg.norm(b))


def worst_error(actual: Results, expected: Results) -> float:
    return max(relative_error(*pair) for pair in zip(actual, expected, strict=True))
