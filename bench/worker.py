"""One engine with one model, in a process of its own.

The process is stopped whenever it is not its turn, so that its spinning threads take no time from another's.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bench.engines import Arrays, Engine


class EngineError(Exception):
    pass


def serve(pipe: Connection, kind: type[Engine], file: Path, inputs: Arrays, threads: int) -> None:
    # The peers chatter on both streams. What matters comes back through the pipe.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        engine = kind(file, inputs, threads)
        engine.infer()
        pipe.send(engine.outputs())
        while True:
            pipe.send(engine.time_round(pipe.recv()))
    except Exception as error:
        pipe.send(EngineError(" ".join(str(error).split())[-300:]))


class Worker:
    def __init__(self, kind: type[Engine], file: Path, inputs: Arrays, threads: int) -> None:
        """Loads the model and runs it once. Raises EngineError if the engine cannot."""
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=serve, args=(far_end, kind, file, inputs, threads))
        self._process.start()
        far_end.close()
        self.first_outputs: Arrays = self._answer()

    def time_round(self, duration: float) -> Any:
        """Raises EngineError if the engine fails, or has died since its last turn."""
        if not self._process.is_alive():
            raise EngineError(f"its process died with status {self._process.exitcode}")
        self._signal(signal.SIGCONT)
        self._pipe.send(duration)
        return self._answer()

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _signal(self, number: signal.Signals) -> None:
        assert self._process.pid is not None
        os.kill(self._process.pid, number)

    def _answer(self) -> Any:
        try:
            answer = self._pipe.recv()
        except EOFError:
            answer = EngineError("its process died")
        if isinstance(answer, EngineError):
            self.close()
            raise answer
        self._signal(signal.SIGSTOP)
        return answer
