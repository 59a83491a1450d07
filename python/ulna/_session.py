from __future__ import annotations

import dataclasses
import enum
import os
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Literal, TypeVar

from numpy.typing import NDArray

from ulna import _native
from ulna._types import CheckReport, Error

Choice = TypeVar("Choice", bound=enum.Enum)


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

    def native(self) -> _native.Recipe:
        if self.memory_limit < 0:
            raise Error(f"memory_limit cannot be {self.memory_limit}", "invalid_argument")
        choices = {
            "precision": choose(_native.Precision, self.precision),
            "tuning": choose(_native.Tuning, self.tuning),
        }
        return _native.Recipe(**vars(self) | choices)

    def with_absolute_paths(self) -> Recipe:
        model = os.path.abspath(self.model) if isinstance(self.model, str) else self.model
        return dataclasses.replace(self, model=model, plugins=list(map(os.path.abspath, self.plugins)))


def version_of(model: str | bytes) -> tuple[int, int, int] | None:
    """Tells a file from one that takes its place."""
    if isinstance(model, bytes) or not os.path.exists(model):
        return None
    status = os.stat(model)
    return status.st_ino, status.st_size, status.st_mtime_ns


def unpickle(recipe: Recipe, content: bytes) -> Session:
    """Prefers the file, if it is here too: processes share its pages, and ONNX may keep weights beside it."""
    model = recipe.model
    is_here = isinstance(model, str) and os.path.isfile(model) and Path(model).read_bytes() == content
    return Session(recipe if is_here else dataclasses.replace(recipe, model=content))


class Session(_native.Session):
    """A model that is ready to run. `ulna.load` makes one."""

    def __init__(self, recipe: Recipe, original: Session | None = None) -> None:
        if not isinstance(recipe, Recipe):
            raise TypeError("a Session is made by ulna.load")
        super().__init__(original or recipe.native())
        self._recipe: Recipe = recipe if original else recipe.with_absolute_paths()
        self._version: object = original._version if original else version_of(recipe.model)

    def __reduce__(self) -> tuple[Callable[[Recipe, bytes], Session], tuple[Recipe, bytes]]:
        model = self._unchanged_recipe().model
        return unpickle, (self._recipe, model if isinstance(model, bytes) else Path(model).read_bytes())

    def _unchanged_recipe(self) -> Recipe:
        if version_of(self._recipe.model) != self._version:
            raise Error(f"{self._recipe.model!s} was replaced or removed after it was loaded", "io")
        return self._recipe

    def clone(self) -> Session:
        """A session with fresh state that shares this one's weights."""
        return Session(self._recipe, self)

    def run_async(
        self,
        *inputs: Any,
        priority: Literal["low", "normal", "high"] = "normal",
        timeout: float | None = None,
    ) -> Future[list[NDArray[Any]]]:
        """Queues a run on copies of the inputs. Cancelling the future stops it, even once it has begun."""
        future: Future[list[NDArray[Any]]] = Future()

        # The default keeps alive what the run borrows.
        def done(outcome: list[NDArray[Any]] | BaseException, _: Recipe = self._recipe) -> None:
            # Not before now, since a future that is running refuses to be cancelled.
            if not future.set_running_or_notify_cancel():
                return
            if isinstance(outcome, BaseException):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)

        stop = _native.submit(self, inputs, choose(_native.Priority, priority), timeout, done)
        future.add_done_callback(lambda _: stop())
        return future

    def check(self, *inputs: Any, tolerance: float | None = None) -> CheckReport:
        """Holds this session's backends, precision and fusions against the reference, from the first state.

        Args:
            inputs: As for `run`.
            tolerance: For floats, as a share of a tensor's largest magnitude, in place of the usual one.
        """
        return _native.check(self, self._unchanged_recipe().native(), inputs, tolerance)
