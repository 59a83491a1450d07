"""Loads a model and runs it once, in a process of its own, and prints the seconds and bytes that it took."""

from __future__ import annotations

import importlib
import os
import re
import sys
import time
from pathlib import Path

import numpy as np

from bench.engines import ENGINES


def memory(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return 1024 * int(found[1])


def main(engine: str, file: str, *shape: str) -> None:
    (kind,) = (kind for kind in ENGINES if kind.__name__ == engine)
    inputs = [np.ones([int(dim) for dim in shape], np.float32)]
    importlib.import_module(kind.module)
    before, start = memory("VmRSS"), time.perf_counter()
    loaded = kind(Path(file), inputs, len(os.sched_getaffinity(0)))
    loaded.infer()
    print(time.perf_counter() - start, memory("VmHWM") - before)


if __name__ == "__main__":
    main(*sys.argv[1:])
