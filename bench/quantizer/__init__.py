"""The quantizer on five real models, beside ONNX Runtime's."""
