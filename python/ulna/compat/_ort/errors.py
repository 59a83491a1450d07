"""ONNX Runtime's exception classes. Each is also a `ulna.Error`."""

from __future__ import annotations

import builtins

from ulna._types import Error


class StatusError(Error):
    def __init__(self, message: str = "", kind: str = "invalid_argument") -> None:
        super().__init__(message, kind)


class Fail(StatusError): ...


class InvalidArgument(StatusError): ...


class NoSuchFile(StatusError): ...


class NoModel(StatusError): ...


class EngineError(StatusError): ...


class RuntimeException(StatusError): ...


class InvalidProtobuf(StatusError): ...


class ModelLoaded(StatusError): ...


class NotImplemented(StatusError): ...


class InvalidGraph(StatusError): ...


class EPFail(StatusError): ...


class ModelLoadCanceled(StatusError): ...


class ModelRequiresCompilation(StatusError): ...


class NotFound(StatusError): ...


class DeviceReset(StatusError): ...


class ValueError(StatusError, builtins.ValueError):
    """ONNX Runtime raises the built-in class for a missing input, and Ulna a `ulna.Error`. This is both."""


def refusal(setting: str, reason: str) -> NotImplemented:
    return NotImplemented(f"Ulna cannot honour {setting}: {reason}", "unsupported")


def run_failure(error: Error) -> StatusError:
    """ONNX Runtime blames an argument only if it breaks the model's signature or is a bad index."""
    is_in_a_node = "the model cannot take these inputs" in str(error)
    kind = InvalidArgument if error.kind == "invalid_argument" and not is_in_a_node else Fail
    return kind(str(error), error.kind)
