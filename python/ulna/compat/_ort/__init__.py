"""ONNX Runtime's Python API, on Ulna."""
