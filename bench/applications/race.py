"""Runs each application on its real engine, and unchanged under ulna.compat with no engine installed."""

from __future__ import annotations

import os
import pickle
import signal
import statistics
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ulna
from bench.catalogue import ROOT

APPLICATIONS = ("rapidocr", "fastembed", "piper", "kokoro", "openwakeword_onnx", "openwakeword_tflite")
PYTHON = ROOT / ".venv-applications/bin/python"
DOWNLOADS = ROOT / ".cache/applications"
PRIVATE = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}


@dataclass
class Application:
    """It is stopped between its turns, so that its threads cannot spin in another's."""

    process: subprocess.Popen[str]
    results: dict[str, Any]
    seconds_to_start: float

    def time(self) -> float:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        print(file=self.process.stdin, flush=True)
        seconds = float(self.process.stdout.readline())
        self.process.send_signal(signal.SIGSTOP)
        return seconds


def real_engines(scratch: Path) -> str:
    """The last tflite-runtime needs NumPy 1, so its name is given to LiteRT, its successor."""
    (scratch / "tflite_runtime").mkdir()
    (scratch / "tflite_runtime/interpreter.py").write_text("from ai_edge_litert.interpreter import *")
    return os.pathsep.join([str(scratch), sysconfig.get_path("purelib")])


@contextmanager
def started(name: str, on_ulna: bool) -> Iterator[Application]:
    DOWNLOADS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch, "results")
        path = str(Path(ulna.__file__).parents[1]) if on_ulna else real_engines(Path(scratch))
        program = [str(Path(__file__).with_name("programs.py")), name, str(DOWNLOADS), str(results)]
        with subprocess.Popen(
            [str(PYTHON), *(["-m", "ulna.compat"] if on_ulna else []), *program],
            env=os.environ | PRIVATE | {"PYTHONPATH": path},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                assert process.stdout
                if not (seconds := process.stdout.readline()):
                    raise RuntimeError(f"{name} failed on {'Ulna' if on_ulna else 'its real engine'}")
                process.send_signal(signal.SIGSTOP)
                yield Application(process, pickle.loads(results.read_bytes()), float(seconds))
            finally:
                process.kill()


def main(filters: Sequence[str], rounds: int) -> int:
    print("In ms. The first result includes imports and loading, and the rest is the median of the rounds.\n")
    print("| Application | First result, real engine | Ulna | Later ones, real engine | Ulna | Speed-up |")
    print("|---|---|---|---|---|---|")
    for name in APPLICATIONS:
        if filters and not any(text in name for text in filters):
            continue
        # The first start may download, and warms the file cache.
        with started(name, on_ulna=False), ExitStack() as stack:
            sides = [stack.enter_context(started(name, on_ulna)) for on_ulna in (False, True)]
            times = [[side.time() for side in sides] for _ in range(rounds)]
        theirs, ours = map(statistics.median, zip(*times, strict=True))
        cells = [
            f"{1e3 * seconds:.0f}" for seconds in (*(side.seconds_to_start for side in sides), theirs, ours)
        ]
        print(f"| {name} | {' | '.join(cells)} | {theirs / ours:.2f} |", flush=True)
    return 0
