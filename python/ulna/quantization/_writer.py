"""Puts a network together as an ONNX model, in QDQ form where 8 bits are used."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto, helper, numpy_helper

from ulna.quantization._graphs import Names, needed
from ulna.quantization._layer import Layer
from ulna.quantization._network import Network
from ulna.quantization._regions import rounded_operands
from ulna.quantization._samples import Array, Arrays
from ulna.quantization._statistics import Encoding
from ulna.quantization._weights import IntegerWeights


@dataclass(frozen=True)
class Quantization:
    """How each value and each layer is stored, if it is chosen for 8 bits."""

    encodings: Mapping[str, Encoding] = field(default_factory=dict)
    weights: Mapping[str, IntegerWeights] = field(default_factory=dict)


class Builder:
    """Collects nodes and constants. Its methods take and give the names of values."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: Arrays = {}
        self._names = Names(taken)
        self._parameters: dict[Encoding, list[str]] = {}

    def add(self, kind: str, inputs: Sequence[str], wish: str, **attributes: int | list[int]) -> str:
        result = self._names.new(wish)
        self.nodes.append(helper.make_node(kind, inputs, [result], None, None, None, None, **attributes))
        return result

    def constant(self, array: Array, wish: str) -> str:
        name = self._names.new(wish)
        self.constants[name] = array
        return name

    def quantize(self, value: str, encoding: Encoding) -> str:
        return self.add("QuantizeLinear", [value, *self._parameters_of(encoding, value)], f"{value}/q")

    def dequantize(self, value: str, encoding: Encoding) -> str:
        return self.add("DequantizeLinear", [value, *self._parameters_of(encoding, value)], f"{value}/dq")

    def layer(self, layer: Layer, value: str, integers: IntegerWeights | None) -> None:
        """Computes `layer.output` from `value`."""
        stem = layer.output
        if integers is None:
            weights = self.constant(layer.as_stored(layer.weights), f"{stem}/weights")
            bias = [self.constant(layer.bias, f"{stem}/bias")] if layer.bias.any() else []
        else:
            weights = self._by_channel(integers.weights, integers.scales, layer.scale_axis, f"{stem}/weights")
            bias = [self._by_channel(integers.bias, integers.bias_scales, 0, f"{stem}/bias")]
        node = helper.make_node(layer.node.op_type, [value, weights], [stem], layer.node.name)
        node.attribute.extend(layer.node.attribute)
        self.nodes.append(node)
        if node.op_type == "MatMul" and bias:
            node.output[0] = self._names.new(f"{stem}/product")
            self.nodes.append(helper.make_node("Add", [node.output[0], *bias], [stem]))
        else:
            node.input.extend(bias)

    def fill(self, model: ModelProto) -> ModelProto:
        """Gives the model what its outputs need."""
        nodes, values = needed(self.nodes, [value.name for value in model.graph.output])
        model.graph.node.extend(nodes)
        for name, array in self.constants.items():
            if name in values:
                model.graph.initializer.append(numpy_helper.from_array(array, name))
        return model

    def _parameters_of(self, encoding: Encoding, stem: str) -> list[str]:
        if encoding not in self._parameters:
            scale = self.constant(np.asarray(encoding.scale), f"{stem}/scale")
            self._parameters[encoding] = [
                scale,
                self.constant(np.asarray(encoding.zero_point), f"{stem}/zero"),
            ]
        return self._parameters[encoding]

    def _by_channel(self, steps: Array, scales: Array, axis: int, stem: str) -> str:
        inputs = [self.constant(steps, f"{stem}/q"), self.constant(scales, f"{stem}/scale")]
        # ONNX Runtime's integer kernels want the weights' zero points spelled out.
        if steps.dtype == np.int8:
            inputs.append(self.constant(np.zeros(len(scales), np.int8), f"{stem}/zero"))
        return self.add("DequantizeLinear", inputs, stem, axis=axis)


def write(
    network: Network,
    quantization: Quantization | None = None,
    members: Set[str] = frozenset(),
    also_rounded: Sequence[str] = (),
    outputs: Sequence[str] | None = None,
) -> ModelProto:
    """The nodes in `members` read 8-bit values. Others read unrounded floats, except for `also_rounded`."""
    quantization = quantization or Quantization()
    builder = Builder(network.names)
    builder.constants.update(network.constants)
    wanted = {name for node in network.nodes if node.output[0] in members for name in rounded_operands(node)}
    rounded: dict[str, str] = {}

    def read(value: str, is_rounded: bool) -> str:
        if is_rounded and value not in rounded:
            encoding = quantization.encodings[value]
            rounded[value] = builder.dequantize(builder.quantize(value, encoding), encoding)
        return rounded[value] if is_rounded else value

    for node in network.nodes:
        is_member = node.output[0] in members
        # If a Shape read the floats, they would have to be made just for that.
        bytes_read = rounded_operands(node) if is_member else wanted if node.op_type == "Shape" else ()
        inputs = [read(name, name in bytes_read or name in also_rounded) for name in node.input]
        if layer := network.layers.get(node.output[0]):
            builder.layer(layer, inputs[0], quantization.weights[layer.output] if is_member else None)
        else:
            builder.nodes.append(NodeProto())
            builder.nodes[-1].CopyFrom(node)
            builder.nodes[-1].input[:] = inputs

    model = ModelProto()
    model.CopyFrom(network.shell)
    if outputs is not None:
        model.graph.ClearField("output")
        model.graph.output.extend(ValueInfoProto(name=name) for name in outputs)
    return builder.fill(model)
