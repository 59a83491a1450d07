"""Language and speech models, beside ONNX Runtime and llama.cpp."""
