"""Ulna runs trained neural networks.

session = ulna.load("model.tflite")
outputs = session.run(image)
"""

from ulna import _native
from ulna import compat as compat
from ulna import quantization as quantization
from ulna._load import delegate_path, load
from ulna._session import Session
from ulna._types import BackendShare, CheckReport, Error, Finding, Port
from ulna.compat._ort.environment import get_available_providers, get_device, set_default_logger_severity
from ulna.compat._ort.options import ExecutionMode, GraphOptimizationLevel, RunOptions, SessionOptions
from ulna.compat._ort.session import InferenceSession, NodeArg
from ulna.compat._ort.values import OrtValue

__all__ = ["BackendShare", "CheckReport", "Error", "Finding", "Port", "Session", "delegate_path", "load"]
# ONNX Runtime's names.
__all__ += [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]
__version__ = _native.version

# So that tracebacks, help and pickles show the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
