"""Loads a model as a session's options ask, and fails with the class that ONNX Runtime would."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from ulna import _native
from ulna._files import write_by_rename
from ulna._load import load
from ulna._session import Session
from ulna._types import Error
from ulna.compat._ort import errors
from ulna.compat._ort.environment import ENVIRONMENT
from ulna.compat._ort.options import SessionOptions

#: ONNX Runtime's own keywords, none of which changes a result.
IDLE_KEYWORDS = {"disabled_optimizers", "enable_fallback", "read_config_from_model"}
RANDOM_OPERATORS = ("Random", "Multinomial", "Bernoulli")


def is_onnx(model: str | bytes | memoryview) -> bool:
    try:
        content = np.memmap(model, mode="r") if isinstance(model, str) else np.frombuffer(model, np.uint8)
        return _native.onnx_header(content) is not None
    except (Error, OSError, ValueError):
        return False


def failure_class(model: str | bytes, error: Error) -> type[errors.StatusError]:
    if isinstance(model, str) and not os.path.exists(model):
        return errors.NoSuchFile
    if (
        error.kind == "invalid_argument"
        or (len(model) if isinstance(model, bytes) else os.path.getsize(model)) == 0
    ):
        return errors.InvalidArgument
    if not is_onnx(model):
        return errors.InvalidProtobuf
    return errors.InvalidGraph if error.kind == "invalid_model" else errors.Fail


def keywords_for_load(options: SessionOptions, given: Mapping[str, Any]) -> dict[str, Any]:
    known = inspect.signature(load).parameters
    for name in sorted(given.keys() - known.keys() - IDLE_KEYWORDS):
        warnings.warn(f"InferenceSession has no keyword {name!r}, so it has no effect", stacklevel=4)
    threads = options.intra_op_num_threads if options.use_per_session_threads else ENVIRONMENT.threads
    return {"threads": max(threads, 0)} | {name: value for name, value in given.items() if name in known}


def save_as_optimized(session: Session, path: str) -> None:
    """Ulna optimizes a model each time that it loads it, so the file that it was given will do."""
    content, external = session._content()
    if external or path.endswith(".ort"):
        raise errors.refusal(
            "optimized_model_filepath", "it writes only an .onnx file that holds its own weights"
        )
    write_by_rename(path, content)


def load_onnx(model: str | bytes, options: SessionOptions, keywords: Mapping[str, Any]) -> Session:
    try:
        session = load(model, **keywords_for_load(options, keywords))
    except Error as error:
        raise failure_class(model, error)(str(error), error.kind) from None
    if not is_onnx(session._source.files()[b""]):
        raise errors.InvalidProtobuf("InferenceSession takes ONNX models; ulna.load takes any")
    if ENVIRONMENT.is_seeded and any(
        name.startswith(RANDOM_OPERATORS) for name in session._source.operator_counts()
    ):
        raise errors.refusal("set_seed", "this model's random numbers would not be ONNX Runtime's")
    if options.optimized_model_filepath:
        save_as_optimized(session, os.fspath(options.optimized_model_filepath))
    return session
