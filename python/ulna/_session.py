from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from ulna import _native
from ulna._types import CheckReport, Error, Port

Choice = TypeVar("Choice", bound=enum.Enum)
#: The content of the files that an ONNX model keeps its weights in, by the names that it gives them.
ExternalData = dict[bytes, bytes]
#: How a variant differs from its session: the initializers that are fed, and the inputs' new shapes if any.
Variation = tuple[tuple[str, ...], tuple[tuple[int | None, ...] | None, ...]]
#: Each holds its own packed weights.
MOST_VARIANTS = 4


def choose(choices: type[Choice], name: str) -> Choice:
    if name not in choices.__members__:
        allowed = ", ".join(map(repr, choices.__members__))
        message = f"{choices.__name__.lower()} is {name!r}, but must be one of {allowed}"
        raise Error(message, "invalid_argument")
    return choices[name]


@dataclasses.dataclass(frozen=True)
class Recipe:
    """The arguments of `ulna.load`. The native session only borrows the bytes and the callbacks."""

    model: str | bytes
    backends: Sequence[str] = ("cpu",)
    threads: int = 0
    precision: str = "fp32"
    strict: bool = False
    signature: str = ""
    outputs: Sequence[str] = ()
    plugins: Sequence[str] = ()
    memory_limit: int = 0
    tuning: str = "none"
    log: Callable[[int, str], object] | None = None
    observer: Callable[[str, str, NDArray[Any]], object] | None = None
    state: str | dict[str, str] | None = None

    def native(self, external: ExternalData) -> _native.Recipe:
        if self.memory_limit < 0:
            raise Error(f"memory_limit cannot be {self.memory_limit}", "invalid_argument")
        if isinstance(self.state, str) and self.state != "auto":
            message = f"state is {self.state!r}, but must be 'auto' or a dict from inputs to outputs"
            raise Error(message, "invalid_argument")
        choices = {
            "pairs_state_by_name": self.state == "auto",
            "state": self.state if isinstance(self.state, dict) else {},
            "precision": choose(_native.Precision, self.precision),
            "tuning": choose(_native.Tuning, self.tuning),
        }
        model = {b"": self.model, **external} if isinstance(self.model, bytes) else self.model
        plugins = self.with_absolute_paths().plugins
        return _native.Recipe(**vars(self) | choices | {"model": model, "plugins": plugins})

    def with_absolute_paths(self) -> Recipe:
        model = os.path.abspath(self.model) if isinstance(self.model, str) else self.model
        return dataclasses.replace(self, model=model, plugins=list(map(os.path.abspath, self.plugins)))


def unpickle(recipe: Recipe, content: bytes, external: ExternalData | None = None) -> Session:
    """Prefers the same files if they are here too, because a session then need not keep them in memory.

    A pickle from Ulna 0.1.0 has no `external`.
    """
    path = recipe.model
    if isinstance(path, str) and os.path.isfile(path) and Path(path).read_bytes() == content:
        if external is None:
            session = Session(recipe)
            if len(session._source.files()) > 1:
                message = f"this pickle holds no weights, so it uses those that are now beside {path}"
                warnings.warn(message, stacklevel=2)
            return session
        with contextlib.suppress(Error):
            session = Session(recipe)
            if session._content() == (content, external):
                return session
    return Session(dataclasses.replace(recipe, model=content), external=external)


def differs_in_size_only(port: Port, shape: tuple[int, ...]) -> bool:
    """The last axis holds channels or features, so another length there is a mistake rather than a size."""
    return port.shape is None or (len(shape) == len(port.shape) and port.shape[-1:] in (shape[-1:], (None,)))


class Session(_native.Session):
    """A model that is ready to run. `ulna.load` makes one."""

    def __init__(
        self, recipe: Recipe, original: Session | None = None, external: ExternalData | None = None
    ) -> None:
        if not isinstance(recipe, Recipe):
            raise TypeError("a Session is made by ulna.load")
        self._source: _native.Recipe = original._source if original else recipe.native(external or {})
        super().__init__(original or self._source)
        self._recipe = recipe.with_absolute_paths()
        self._external = external
        self._variants: dict[Variation, _native.Session] = {}

    def __reduce__(self) -> tuple[Callable[..., Session], tuple[Recipe, bytes, ExternalData]]:
        return unpickle, (self._recipe, *self._content())

    def _content(self) -> tuple[bytes, ExternalData]:
        """The model's files, as they were when it was loaded."""
        if isinstance(self._recipe.model, bytes):
            return self._recipe.model, self._external or {}
        files = {name: bytes(view) for name, view in self._source.files().items()}
        return files.pop(b""), files

    @functools.cached_property
    def _overridable(self) -> list[str]:
        return self._source.overridable_inputs()

    @functools.cached_property
    def _is_resizable(self) -> bool:
        """LiteRT resizes any model's inputs. So does Ulna, but a variant could not share a model's state."""
        model = self._source.files()[b""]
        if bytes(model[4:8]) != b"TFL3":
            return False
        contents = _native.TfliteContents(bytes(model))
        subgraphs = map(contents.subgraph, range(contents.subgraph_count()))
        return not self._recipe.state and not any(subgraph.changes_variables for subgraph in subgraphs)

    def _variation_for(self, inputs: tuple[Any, ...]) -> Variation:
        ports = self.inputs
        if len(inputs) == 1 and isinstance(inputs[0], dict):
            if overridden := tuple(name for name in self._overridable if name in inputs[0]):
                return overridden, ()
            inputs = tuple(inputs[0][port.name] for port in ports if port.name in inputs[0])
        if len(inputs) != len(ports):
            return (), ()
        shapes = tuple(tuple(np.shape(value)) for value in inputs)
        is_resized = (
            not all(map(Port._takes, ports, shapes))
            and all(map(differs_in_size_only, ports, shapes))
            and self._is_resizable
        )
        return (), shapes if is_resized else ()

    def _source_of(self, variation: Variation) -> _native.Recipe:
        overridden, shapes = variation
        return self._source.overriding(list(overridden)).resized(shapes)

    def _variant(self, variation: Variation) -> _native.Session:
        """Initializers and fixed shapes are folded in, so changing either takes a session of its own."""
        if not any(variation):
            return self
        variant = self._variants.get(variation) or _native.Session(self._source_of(variation))
        self._variants = dict([*self._variants.items(), (variation, variant)][-MOST_VARIANTS:])
        return variant

    def _variant_for(self, inputs: tuple[Any, ...]) -> _native.Session:
        variation = self._variation_for(inputs)
        shapes = variation[1]
        if not shapes or variation in self._variants:
            return self._variant(variation)
        try:
            variant = self._variant(variation)
        except Error:
            # This session's refusal names the shapes that the model does take.
            return self
        declared = [port.shape for port in self.inputs]
        warnings.warn(f"the model's inputs are resized from {declared} to {list(shapes)}", stacklevel=2)
        return variant

    def clone(self) -> Session:
        """A session with fresh state that shares this one's weights."""
        return Session(self._recipe, self, self._external)

    def run_async(
        self,
        *inputs: Any,
        priority: Literal["low", "normal", "high"] = "normal",
        timeout: float | None = None,
    ) -> Future[list[NDArray[Any]]]:
        """Queues a run on copies of the inputs. Cancelling the future stops it, even once it has begun."""
        future: Future[list[NDArray[Any]]] = Future()

        # The default keeps alive what the run borrows.
        def done(outcome: list[NDArray[Any]] | BaseException, _: Session = self) -> None:
            # Not before now, since a future that is running refuses to be cancelled.
            if not future.set_running_or_notify_cancel():
                return
            if isinstance(outcome, BaseException):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)

        stop = _native.submit(
            self._variant_for(inputs), inputs, choose(_native.Priority, priority), timeout, done
        )
        future.add_done_callback(lambda _: stop())
        return future

    def check(self, *inputs: Any, tolerance: float | None = None) -> CheckReport:
        """Holds this session's backends, precision and fusions against the reference, from the first state.

        Args:
            inputs: As for `run`.
            tolerance: For floats, as a share of a tensor's largest magnitude, in place of the usual one.
        """
        session = self._variant_for(inputs)
        source = self._source if session is self else self._source_of(self._variation_for(inputs))
        return _native.check(session, source, inputs, tolerance)
