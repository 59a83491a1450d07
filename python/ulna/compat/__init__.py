"""Runs programs that were written for other engines.

`install` makes Ulna answer to the names of ONNX Runtime and LiteRT. `pyarmnn` is Arm NN's Python API.
"""

from __future__ import annotations

import os
import sys
import warnings
from pathlib import Path

__all__ = ["install"]

#: Packages and distributions under the engines' names. Nothing finds them until `install` is called.
_STAND_INS = Path(__file__).with_name("_stand_ins")


def install() -> None:
    """From here on, `onnxruntime`, `tflite_runtime` and `ai_edge_litert` are Ulna, in child processes too."""
    folder = str(_STAND_INS)
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    inherited = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    os.environ["PYTHONPATH"] = os.pathsep.join([folder, *(entry for entry in inherited if entry != folder)])
    # The engines that Ulna stands in for leave nothing on disk, so its cache waits until it is asked for.
    os.environ.setdefault("ULNA_CACHE", "off")
    for package in _STAND_INS.glob("*/__init__.py"):
        _forget_other(package)


def _forget_other(stand_in: Path) -> None:
    name = stand_in.parent.name
    if name not in sys.modules or getattr(sys.modules[name], "__file__", None) == str(stand_in):
        return
    warnings.warn(f"{name} was imported before install(), and the modules that did so keep it", stacklevel=3)
    for module in [module for module in sys.modules if module.partition(".")[0] == name]:
        del sys.modules[module]
