"""The ways in: a session of Ulna's own, or the delegate for LiteRT's."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from numpy.typing import NDArray

from ulna import _native
from ulna._session import Recipe, Session


def load(
    model: str | os.PathLike[str] | bytes | bytearray | memoryview,
    *,
    backends: Sequence[str] = ("cpu",),
    threads: int = 0,
    precision: Literal["fp32", "fp16", "bf16"] = "fp32",
    strict: bool = False,
    signature: str = "",
    outputs: Sequence[str] = (),
    state: Literal["auto"] | Mapping[str, str] | None = None,
    plugins: Sequence[str | os.PathLike[str]] = (),
    memory_limit: int = 0,
    tuning: Literal["none", "quick", "normal", "exhaustive"] = "none",
    log: Callable[[int, str], object] | None = None,
    observer: Callable[[str, str, NDArray[Any]], object] | None = None,
) -> Session:
    """Reads a model from a path or from its bytes, and makes it ready to run.

    Args:
        model: A .tflite, .onnx or .armnn model. The session does not depend on its files once it is made.
        backends: In order of preference. A node that none of them takes goes to "cpu", then "reference".
        threads: The most threads that one run uses. 0 means every big core that the process may use.
        precision: The least precision in which a float model may be computed.
        strict: Makes it an error for a node to run on a backend that `backends` does not name.
        signature: Which signature of a TFLite model to load. The default is the main subgraph.
        outputs: Values or nodes, inner ones too, to give in place of the outputs. Only what they need runs.
        state: For inputs that the session is to feed itself, the output of the run before that each gets.
            "auto" pairs them by their names. Those ports are then hidden, and the state starts as zeros.
        plugins: Shared libraries that add backends and custom operators.
        memory_limit: The most bytes of packed weights, workspaces and state. 0 means no limit.
        tuning: How many forms of each GPU kernel are timed, to keep the fastest.
        log: Is called with a level of the logging module and a message, as `logging.log` is.
        observer: After each run, is called with the node's name, the value's name and a copy of each result.
    """
    recipe = Recipe(
        model=bytes(model) if isinstance(model, bytes | bytearray | memoryview) else os.fspath(model),
        backends=listed(backends),
        threads=threads,
        precision=precision,
        strict=strict,
        signature=signature,
        outputs=listed(outputs),
        plugins=listed(plugins),
        memory_limit=memory_limit,
        tuning=tuning,
        log=log,
        observer=observer,
        state=state if state is None or isinstance(state, str) else dict(state),
    )
    return Session(recipe)


def listed(names: Sequence[str | os.PathLike[str]]) -> list[str]:
    """One name stands for a list of one."""
    return [os.fspath(name) for name in ([names] if isinstance(names, str | os.PathLike) else names)]


def delegate_path() -> str:
    """The library that makes Ulna a LiteRT delegate, for LiteRT's `load_delegate`."""
    return os.path.join(os.path.dirname(_native.__file__), "libulna_delegate.so")
