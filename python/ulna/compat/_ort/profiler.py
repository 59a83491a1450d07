"""A session's trace, in the form that ONNX Runtime's tools read."""

from __future__ import annotations

import datetime
import json
import os
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ulna._files import write_by_rename
from ulna.compat._ort.environment import PROVIDER

MOST_EVENTS = 1_000_000


class Profiler:
    def __init__(self, prefix: str) -> None:
        self.start = time.time_ns()
        stamp = datetime.datetime.now().isoformat("_", "milliseconds").replace(":", "-").replace(".", "_")
        self._name = f"{prefix}_{stamp}.json"
        self._path = os.path.abspath(self._name)
        self._events: list[dict[str, Any]] = []

    def add_call(self, name: str, start: int) -> None:
        """Records what began at `start`, in nanoseconds, and ends now."""
        self._add("Session", name, start, time.time_ns() - start, {})

    def add_steps(self, start: int, steps: Sequence[Mapping[str, Any]]) -> None:
        """A step of several nodes goes by the first of them."""
        for step in steps:
            node, _, operator = (step["nodes"] or [f"{step['kernel']} ({step['kernel']})"])[0].rpartition(
                " ("
            )
            details = {
                "op_name": operator[:-1],
                "provider": PROVIDER,
                "kernel": step["kernel"],
                "nodes": step["nodes"],
            }
            duration = round(step["seconds"] * 1e9)
            self._add("Node", f"{node}_kernel_time", start, duration, details)
            start += duration

    def finish(self) -> str:
        write_by_rename(self._path, json.dumps(self._events).encode())
        return self._name

    def _add(self, category: str, name: str, start: int, duration: int, details: Mapping[str, Any]) -> None:
        if len(self._events) < MOST_EVENTS:
            place = {"pid": os.getpid(), "tid": threading.get_native_id()}
            times = {"ts": (start - self.start) // 1000, "dur": duration // 1000}
            self._events.append({"cat": category, "name": name, "ph": "X", "args": details} | place | times)
