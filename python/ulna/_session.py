from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import os
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Literal, TypeVar

from numpy.typing import NDArray

from ulna import _native
from ulna._types import CheckReport, Error

Choice = TypeVar("Choice", bound=enum.Enum)
#: The content of the files that an ONNX model keeps its weights in, by the names that it gives them.
ExternalData = dict[bytes, bytes]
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
    backends: list[str]
    threads: int
    precision: str
    strict: bool
    signature: str
    outputs: list[str]
    plugins: list[str]
    memory_limit: int
    tuning: str
    log: Callable[[int, str], object] | None
    observer: Callable[[str, str, NDArray[Any]], object] | None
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
        self._variants: dict[tuple[str, ...], _native.Session] = {}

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

    def _overridden_by(self, inputs: tuple[Any, ...]) -> tuple[str, ...]:
        """The inputs that are fed although the model has an initializer for them."""
        is_named = len(inputs) == 1 and isinstance(inputs[0], dict)
        return tuple(name for name in self._overridable if name in inputs[0]) if is_named else ()

    def _variant_for(self, *inputs: Any) -> _native.Session:
        """An initializer is folded and packed as a constant, so feeding one takes a session of its own."""
        if not (names := self._overridden_by(inputs)):
            return self
        variant = self._variants.get(names) or _native.Session(self._source.overriding(list(names)))
        self._variants = dict([*self._variants.items(), (names, variant)][-MOST_VARIANTS:])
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
            self._variant_for(*inputs), inputs, choose(_native.Priority, priority), timeout, done
        )
        future.add_done_callback(lambda _: stop())
        return future

    def check(self, *inputs: Any, tolerance: float | None = None) -> CheckReport:
        """Holds this session's backends, precision and fusions against the reference, from the first state.

        Args:
            inputs: As for `run`.
            tolerance: For floats, as a share of a tensor's largest magnitude, in place of the usual one.
        """
        source = self._source.overriding(list(self._overridden_by(inputs)))
        return _native.check(self._variant_for(*inputs), source, inputs, tolerance)
