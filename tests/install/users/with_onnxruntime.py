"""MODEL: a program that knows nothing of Ulna."""

import importlib.metadata
import sys

import numpy as np
import onnxruntime

assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
(squares,) = session.run(None, {"x": np.float32([1, -2, 3])})
print(*squares)
