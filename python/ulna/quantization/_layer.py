"""A convolution or matrix product with constant weights, in one form whatever its operator."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto, helper

from ulna.quantization._graphs import attribute, label, operator
from ulna.quantization._samples import Array

CONVOLUTIONS = ("Conv", "ConvTranspose")
PRODUCTS = (*CONVOLUTIONS, "Gemm", "MatMul")


@dataclass(eq=False)
class Layer:
    #: Has the operator, its attributes, the computed input and the result. A Gemm has no attributes left.
    node: NodeProto
    #: [groups, a group's outputs, a group's inputs, taps]
    weights: Array
    bias: Array
    kernel_shape: tuple[int, ...]
    #: As the report shows it.
    name: str

    @property
    def input(self) -> str:
        return str(self.node.input[0])

    @property
    def output(self) -> str:
        return str(self.node.output[0])

    @property
    def channel_axis(self) -> int:
        """Of the input and of the result."""
        return 1 if self.node.op_type in CONVOLUTIONS else -1

    @property
    def scale_axis(self) -> int:
        """The axis of output channels in the weights as ONNX stores them."""
        return 0 if self.node.op_type == "Conv" else 1

    def as_stored(self, weights: Array) -> Array:
        """Puts an array like `self.weights` in the order that the operator takes."""
        return weights.reshape(len(self.bias), -1, *self.kernel_shape).swapaxes(0, self.scale_axis)

    def by_input(self, values: Array) -> Array:
        """Lines up a number for each input channel with the weights."""
        return values.reshape(len(self.weights), 1, -1, 1)

    def by_output(self, values: Array) -> Array:
        return values.reshape(len(self.weights), -1, 1, 1)

    def response(self, weights: Array, levels: Array) -> Array:
        """The mean of each output channel if the layer had these weights and each input channel were flat."""
        sums: Array = (weights.sum(3, keepdims=True) * self.by_input(levels)).sum((2, 3)).ravel()
        # Each result of a transposed convolution meets only some of the taps.
        spread: int = (
            math.prod(attribute(self.node, "strides", ())) if self.node.op_type == "ConvTranspose" else 1
        )
        return sums / spread

    def scale_outputs(self, factors: Array) -> None:
        self.weights = (self.weights * self.by_output(factors)).astype(np.float32)
        self.bias = (self.bias * factors).astype(np.float32)

    def scale_inputs(self, factors: Array) -> None:
        self.weights = (self.weights * self.by_input(factors)).astype(np.float32)

    def per_channel(self, constant: Array) -> Array | None:
        """One number for each output channel, if that is all that broadcasting against the result gives."""
        # A MatMul's result may have any rank.
        rank = 1 if self.node.op_type == "MatMul" else 2 + len(self.kernel_shape)
        if constant.ndim > rank or not np.isfinite(constant).all():
            return None
        shape = (1,) * (rank - constant.ndim) + constant.shape
        if constant.size not in (1, len(self.bias)) or shape[self.channel_axis] != constant.size:
            return None
        return np.broadcast_to(constant.ravel(), self.bias.shape)


def as_layer(node: NodeProto, constants: Mapping[str, Array]) -> Layer | str:
    """The layer for one of PRODUCTS, or the reason why there is none."""
    kind = operator(node)
    operands = [name for name in node.input[1:] if name]
    if node.input[0] in constants or not all(name in constants for name in operands):
        return "it is not a product of a computed value and constant weights"
    weights, *rest = (constants[name] for name in operands)
    if weights.dtype != np.float32 or weights.size == 0 or not np.isfinite(weights).all():
        return "its weights are not finite floats of 16 or 32 bits"
    unusual = "this form of the operator is not quantized"
    groups = attribute(node, "group", 1)
    if kind == "ConvTranspose" and groups != 1:
        return unusual
    if kind not in CONVOLUTIONS and (weights.ndim != 2 or attribute(node, "transA", 0)):
        return unusual

    if kind != "Conv" and not attribute(node, "transB", 0):
        weights = weights.swapaxes(0, 1)
    bare = helper.make_node(kind, node.input[:1], node.output, node.name)
    bare.attribute.extend(node.attribute if kind in CONVOLUTIONS else ())
    grouped = weights.reshape(groups, len(weights) // groups, weights.shape[1], -1) * attribute(
        node, "alpha", 1
    )
    layer = Layer(bare, grouped, np.zeros(len(weights), np.float32), weights.shape[2:], label(node))
    if rest:
        bias = rest[0] if kind in CONVOLUTIONS else layer.per_channel(rest[0])
        if bias is None or not np.isfinite(bias).all():
            return unusual
        layer.bias = bias * attribute(node, "beta", 1)
    return layer
