"""Reads a model's file, and brings it to one form: a recent opset, no functions and no 16-bit floats."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, TensorProto, helper, inliner, numpy_helper, version_converter

from ulna import _native
from ulna._types import Error
from ulna.quantization._graphs import (
    LEAST_IR_VERSION,
    LEAST_OPSET,
    ONNX_DOMAINS,
    Names,
    label,
    names_in,
    subgraphs,
)

#: Every quantized operator has one of these in its name.
MARKS_OF_QUANTIZATION = ("uantize", "QLinear", "QGemm", "QAttention", "Integer", "NBits", "Bnb4")
HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
#: Protocol Buffers hold no more.
MOST_BYTES = 2**31 - 1


def read_model(path: Path, external_data: dict[str, memoryview]) -> ModelProto:
    """`external_data` has the files that Ulna read with the model, so its rules for their paths hold."""
    content = path.read_bytes()
    if _native.onnx_header(np.frombuffer(content, np.uint8)) is None:
        raise Error(f"{path} is not an ONNX model, and only those can be quantized", "unsupported")
    model = onnx.load_model_from_string(content)
    if model.functions:
        model = inliner.inline_local_functions(model, convert_version=True)
    for graph in (model.graph, *subgraphs(model.graph.node)):
        for node in graph.node:
            if any(mark in node.op_type for mark in MARKS_OF_QUANTIZATION):
                message = f"{path} is already quantized: node {label(node)!r} is a {node.op_type}"
                raise Error(f"{message}; start from the float model", "invalid_argument")
        for tensor in tensors_of(graph):
            if tensor.data_location == TensorProto.EXTERNAL:
                embed(tensor, external_data)
    model = upgraded(model, path)
    widen(model.graph)
    return model


def tensors_of(graph: GraphProto) -> list[TensorProto]:
    attributes = [each for node in graph.node for each in node.attribute]
    return [*graph.initializer, *(each.t for each in attributes if each.HasField("t"))]


def embed(tensor: TensorProto, files: dict[str, memoryview]) -> None:
    fields = {entry.key: entry.value for entry in tensor.external_data}
    content = files[fields["location"]][int(fields.get("offset", 0)) :]
    item_size = helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    tensor.raw_data = bytes(content[: int(fields.get("length", np.prod(tensor.dims) * item_size))])
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")


def upgraded(model: ModelProto, path: Path) -> ModelProto:
    """Keeps the ports as the file declares them, less the inputs that are really constants."""
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in constants]
    outputs = list(model.graph.output)
    opset = max(
        (each.version for each in model.opset_import if each.domain in ONNX_DOMAINS), default=LEAST_OPSET
    )
    if opset < LEAST_OPSET:
        try:
            model = version_converter.convert_version(model, LEAST_OPSET)
        except (RuntimeError, version_converter.ConvertError, onnx.shape_inference.InferenceError) as error:
            message = f"{path} has opset {opset}, and onnx cannot convert it to {LEAST_OPSET}: {error}"
            raise Error(message, "unsupported") from None
    model.ir_version = max(model.ir_version, LEAST_IR_VERSION)
    for field in ("input", "output", "value_info"):
        model.graph.ClearField(field)
    model.graph.input.extend(inputs)
    model.graph.output.extend(outputs)
    return model


def widen(main: GraphProto) -> None:
    """Makes 16-bit floats fp32, as Ulna does to run them. The model's ports keep their types."""
    inner = list(subgraphs(main.node))
    for graph in (main, *inner):
        for tensor in tensors_of(graph):
            if tensor.data_type in HALVES:
                wide = numpy_helper.to_array(tensor).astype(np.float32)
                tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
        for each in (each for node in graph.node for each in node.attribute):
            if each.name in ("to", "dtype") and each.i in HALVES:
                each.i = TensorProto.FLOAT
    for value in (value for graph in inner for value in (*graph.input, *graph.output, *graph.value_info)):
        if value.type.tensor_type.elem_type in HALVES:
            value.type.tensor_type.elem_type = TensorProto.FLOAT

    names = Names(names_in(main))
    ports = {value.name: value.type.tensor_type.elem_type for value in (*main.input, *main.output)}
    wide_names = {name: names.new(f"{name}/fp32") for name, dtype in ports.items() if dtype in HALVES}
    for graph in (main, *inner):
        for values in (values for node in graph.node for values in (node.input, node.output)):
            values[:] = [wide_names.get(name, name) for name in values]
        for tensor in graph.initializer:
            tensor.name = wide_names.get(tensor.name, tensor.name)
    inputs = {value.name for value in main.input}
    for name, wide_name in wide_names.items():
        if name in inputs:
            main.node.insert(0, helper.make_node("Cast", [name], [wide_name], to=TensorProto.FLOAT))
        else:
            main.node.append(helper.make_node("Cast", [wide_name], [name], to=ports[name]))
