from onnxruntime import InferenceSession, IOBinding, OrtValue

Session = InferenceSession
