"""Tells from a model's file what kind of numbers it computes with."""

from __future__ import annotations

import enum
from pathlib import Path


class Numbers(enum.Enum):
    """Float16 weights count as float. Hybrid means quantized weights and float activations."""

    FLOAT = enum.auto()
    HYBRID = enum.auto()
    SIXTEEN_BIT = enum.auto()
    EIGHT_BIT = enum.auto()


def numbers_of_tflite(file: Path) -> Numbers:
    from ai_edge_litert import schema_py_generated as schema

    model = schema.Model.GetRootAs(file.read_bytes())
    weights: set[int] = set()
    activations: set[int] = set()
    for subgraph in map(model.Subgraphs, range(model.SubgraphsLength())):
        for tensor in map(subgraph.Tensors, range(subgraph.TensorsLength())):
            if tensor.Quantization() and tensor.Quantization().ScaleLength():
                buffer = model.Buffers(tensor.Buffer())
                (weights if buffer.DataLength() or buffer.Size() else activations).add(tensor.Type())
    if activations & {schema.TensorType.INT8, schema.TensorType.UINT8}:
        return Numbers.EIGHT_BIT
    if activations:
        return Numbers.SIXTEEN_BIT
    return Numbers.HYBRID if weights else Numbers.FLOAT


def numbers_of_onnx(file: Path) -> Numbers:
    import onnx

    operators = {node.op_type for node in onnx.load(file, load_external_data=False).graph.node}
    if any(name.startswith(("QuantizeLinear", "QLinear")) for name in operators):
        return Numbers.EIGHT_BIT
    is_hybrid = any(word in name for name in operators for word in ("uantize", "Integer", "NBits"))
    return Numbers.HYBRID if is_hybrid else Numbers.FLOAT


def numbers_of(file: Path) -> Numbers:
    return numbers_of_onnx(file) if file.suffix.lower() == ".onnx" else numbers_of_tflite(file)
