"""InferenceSession."""

from __future__ import annotations

import copy
import functools
import os
import sys
import time
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulna import _native
from ulna._onnx_header import ModelMetadata, Shape
from ulna._types import Error, Port
from ulna.compat._ort import errors
from ulna.compat._ort.binding import IOBinding
from ulna.compat._ort.environment import PROVIDER
from ulna.compat._ort.loading import load_onnx
from ulna.compat._ort.options import RunOptions, SessionOptions
from ulna.compat._ort.profiler import Profiler
from ulna.compat._ort.values import OrtValue, type_name

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]
Names = Sequence[str] | None


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: Shape


def warn_of_others(providers: Providers | None) -> None:
    for provider in [providers] if isinstance(providers, str) else providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name != PROVIDER:
            warnings.warn(f"{name} is not available; for a GPU, pass backends=['opencl']", stacklevel=3)


def describe(port: Port, declared: Shape) -> NodeArg:
    if port.shape is None:
        return NodeArg(port.name, type_name(port.dtype), list(declared))
    names = declared if len(declared) == len(port.shape) else [None] * len(port.shape)
    shape = [name if size is None else size for size, name in zip(port.shape, names, strict=True)]
    return NodeArg(port.name, type_name(port.dtype), shape)


@functools.cache
def executor_of(process: int) -> ThreadPoolExecutor:
    """The child of a fork has none of its parent's threads, so each process has its own."""
    return ThreadPoolExecutor(thread_name_prefix="ulna")


class InferenceSession:
    """Further keywords go to `ulna.load`."""

    # Applications read these two.
    _model_path: str | None = None
    _model_bytes: bytes | None = None
    _profiler: Profiler | None = None

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **options: Any,
    ) -> None:
        warn_of_others(providers)
        model = (
            bytes(path_or_bytes)
            if isinstance(path_or_bytes, bytes | bytearray | memoryview)
            else os.fspath(path_or_bytes)
        )
        self._model_path, self._model_bytes = (None, model) if isinstance(model, bytes) else (model, None)
        self._options = copy.deepcopy(sess_options) if sess_options else SessionOptions()
        profiler = Profiler(self._options.profile_file_prefix) if self._options.enable_profiling else None
        self._session = load_onnx(model, self._options, options)
        self._read_signature()
        if profiler:
            profiler.add_call("session_initialization", profiler.start)
            self._profiler = profiler
            self._finish_profile = weakref.finalize(self, profiler.finish)

    def __getstate__(self) -> dict[str, Any]:
        left_out = ("_profiler", "_finish_profile", "_inputs", "_outputs")
        return {name: value for name, value in vars(self).items() if name not in left_out}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._read_signature()

    def _read_signature(self) -> None:
        source = self._session._source
        header = _native.onnx_header(np.frombuffer(source.files()[b""], np.uint8))
        assert header
        self._metadata, self._shapes, denotations = header
        self._inputs, self._outputs = self._session.inputs, self._session.outputs
        self._is_overridden = bool(self._options._sizes_by_name or self._options._sizes_by_denotation)
        if self._is_overridden:
            shapes = [self._overridden_shape(port, denotations[port.name]) for port in self._inputs]
            try:
                self._inputs, self._outputs = source.resized(shapes).ports()
            except Error as error:
                raise errors.Fail(
                    f"the free dimensions cannot have these sizes: {error}", error.kind
                ) from None
        self._input_names = dict.fromkeys(port.name for port in self._inputs)
        self._scalars = [port.name for port in self._inputs if port.shape == ()]
        self._positions = {port.name: i for i, port in enumerate(self._outputs)}

    def _overridden_shape(self, port: Port, denotations: Sequence[str]) -> list[int | None] | None:
        if port.shape is None:
            return None
        by_name, by_denotation = self._options._sizes_by_name, self._options._sizes_by_denotation
        return [
            by_name.get(str(name), by_denotation.get(denotation.lower())) if size is None else size
            for size, name, denotation in zip(port.shape, self._shapes[port.name], denotations, strict=True)
        ]

    # ---- Runs

    def _run(
        self, output_names: Names, input_feed: Mapping[str, Any], run_options: RunOptions | None
    ) -> list[NDArray[Any]]:
        feed = input_feed if type(input_feed) is dict else dict(input_feed)
        try:
            positions = [self._positions[name] for name in output_names] if output_names else None
        except KeyError as error:
            choices = ", ".join(map(repr, self._positions))
            raise errors.InvalidArgument(f"there is no output {error}; the model gives {choices}") from None
        try:
            session = self._session_for(feed) if self._scalars or self._is_overridden else self._session
            start = time.time_ns() if self._profiler else 0
            outputs = (
                _native.run_until(session, (feed,), run_options._stop) if run_options else session.run(feed)
            )
            if self._profiler:
                self._trace(self._profiler, start, session, feed)
        except Error as error:
            self._require_inputs(feed)
            raise errors.run_failure(error) from None
        return [outputs[position] for position in positions] if positions else outputs

    def _require_inputs(self, feed: Mapping[str, Any]) -> None:
        if missing := [name for name in self._input_names if name not in feed]:
            raise errors.ValueError(
                f"the inputs {missing} are missing; those given are {list(feed)}"
            ) from None

    def _session_for(self, feed: dict[str, Any]) -> _native.Session:
        self._require_inputs(feed)
        for port in self._inputs if self._is_overridden else ():
            if port.shape and not port._takes(shape := np.shape(np.asarray(feed[port.name]))):
                raise Error(
                    f"input {port.name!r} must have shape {port.shape}, not {shape}", "invalid_argument"
                )
        # ONNX Runtime takes any shape for an input that is declared as a scalar, and callers rely on that.
        stretched = {name: shape for name in self._scalars if (shape := np.asarray(feed[name]).shape)}
        if not stretched:
            return self._session
        overridden = tuple(name for name in self._session._overridable if name in feed)
        ports = self._session._variant((overridden, ())).inputs
        return self._session._variant(
            (overridden, tuple(stretched.get(port.name, port.shape) for port in ports))
        )

    def _trace(self, profiler: Profiler, start: int, session: _native.Session, feed: dict[str, Any]) -> None:
        """The steps are timed in a second run, which leaves the state alone."""
        profiler.add_call("model_run", start)
        ran = self._session._variant_for((feed,)) if session is self._session else session
        profiler.add_steps(start, _native.profile(ran, 1, feed)["steps"])

    def run(
        self, output_names: Names, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[NDArray[Any]]:
        """Gives the named outputs, or all of them if there are no names."""
        return self._run(output_names, input_feed, run_options)

    def run_with_ort_values(
        self,
        output_names: Names,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: value.numpy() for name, value in input_dict_ort_values.items()}
        return list(map(OrtValue, self._run(output_names, feed, run_options)))

    def run_async(
        self,
        output_names: Names,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[NDArray[Any]], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback(outputs, user_data, failure)` on another thread. On success `failure` is empty."""
        feed = dict(input_feed)
        self._require_inputs(feed)

        def run_and_report() -> None:
            try:
                outputs, failure = self._run(output_names, feed, run_options), ""
            except Exception as error:
                outputs, failure = [], str(error) or repr(error)
            try:
                callback(outputs, user_data, failure)
            except Exception:
                sys.excepthook(*sys.exc_info())

        executor_of(os.getpid()).submit(run_and_report)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if iobinding._session is not self:
            raise ValueError("the binding belongs to another session")
        iobinding._run(run_options)

    def end_profiling(self) -> str:
        """Writes the trace, and gives its file's name. That is empty if there is no trace to write."""
        if not self._profiler:
            return ""
        self._profiler = None
        return self._finish_profile() or ""

    def get_profiling_start_time_ns(self) -> int:
        return self._profiler.start if self._profiler else 0

    # ---- Descriptions

    def _describe(self, ports: Sequence[Port]) -> list[NodeArg]:
        return [describe(port, self._shapes.get(port.name, [])) for port in ports]

    def get_inputs(self) -> list[NodeArg]:
        return self._describe(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return self._describe(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        names = self._session._overridable
        inputs = self._session._source.overriding(names).ports()[0] if names else []
        return self._describe([port for port in inputs if port.name in names])

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    # ---- Providers, of which there is one

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        warn_of_others(providers)

    def disable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    def enable_fallback(self) -> None:
        """There is no other provider to fall back to."""
