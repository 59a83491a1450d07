"""whisper-tiny from sound to text, by the code of examples/transcribe.py."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bench.engines import Arrays, Engine, onnx_runtime_session


class FedBack:
    """Gives a session of ONNX Runtime's API the interface of one with state."""

    def __init__(self, session: Any) -> None:
        self._session = session
        self.outputs = session.get_outputs()
        self.reset_state()

    def reset_state(self) -> None:
        caches = [port for port in self._session.get_inputs() if "_self_" in port.name]
        self._past = {
            port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32) for port in caches
        }

    def run(self, feeds: dict[str, Any]) -> list[NDArray[Any]]:
        results: list[NDArray[Any]] = self._session.run(None, feeds | self._past)
        if self._past:
            self._past = dict(zip(self._past, results[1:], strict=True))
        return results


class Transcriber(Engine):
    label: ClassVar[str]

    def __init__(self, file: Path, inputs: Arrays, threads: int) -> None:
        from examples.transcribe import Whisper, read_sound

        self._whisper = Whisper(file, lambda path, **state: self.load(path, threads, **state))
        self._sound = read_sound(file / "speech.wav")
        self._text = ""

    @staticmethod
    def load(path: Path, threads: int, **state: Any) -> Any:
        raise NotImplementedError

    def infer(self) -> None:
        self._text = self._whisper.transcribe(self._sound)

    def outputs(self) -> Arrays:
        return [np.array(self._text)]


class UlnaWithState(Transcriber):
    label = "Ulna"

    @staticmethod
    def load(path: Path, threads: int, **state: Any) -> Any:
        import ulna

        return ulna.load(path, threads=threads, strict=True, **state)


class UlnaFedBack(Transcriber):
    label = "Ulna, fed back"

    @staticmethod
    def load(path: Path, threads: int, **state: Any) -> Any:
        import ulna

        options = ulna.SessionOptions()
        options.intra_op_num_threads = threads
        return FedBack(ulna.InferenceSession(path, options))


class OnnxRuntimeFedBack(Transcriber):
    label = "ONNX Runtime, fed back"

    @staticmethod
    def load(path: Path, threads: int, **state: Any) -> Any:
        return FedBack(onnx_runtime_session(path, threads))
