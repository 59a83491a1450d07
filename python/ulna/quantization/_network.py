"""A float model taken apart into layers and other nodes, with what can be folded into a layer folded."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto, numpy_helper

import ulna
from ulna.quantization._graphs import attribute, label, names_in, needed, operator, reads, subgraphs
from ulna.quantization._layer import PRODUCTS, Layer, as_layer
from ulna.quantization._report import FloatLayer
from ulna.quantization._samples import Array, Arrays

#: What exporters compute weights with. Operators that make a large tensor from a small one are left out.
FOLDED = {"Constant", "Identity", "Cast", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Concat"}
FOLDED |= {"Slice", "Split", "Add", "Sub", "Mul", "Div", "Neg", "Pow", "Sqrt", "ReduceL2", "ReduceSum"}
RECURRENT = ("LSTM", "GRU", "RNN")


@dataclass
class Network:
    """A node is known by the name of its first result."""

    #: The model without its nodes and constants.
    shell: ModelProto
    nodes: list[NodeProto]
    constants: Arrays
    #: Every name that the file uses.
    names: set[str]
    layers: dict[str, Layer] = field(default_factory=dict)
    #: The nodes that look like layers but cannot be quantized.
    unfit: list[FloatLayer] = field(default_factory=list)

    @property
    def outputs(self) -> list[str]:
        return [value.name for value in self.shell.graph.output]

    def producers(self) -> dict[str, NodeProto]:
        return {name: node for node in self.nodes for name in node.output if name}

    def readers(self) -> dict[str, list[NodeProto]]:
        """The model's outputs count as read by a node without an operator."""
        readers = defaultdict(list)
        for node in (*self.nodes, NodeProto(input=self.outputs, output=[""])):
            for name in reads(node):
                readers[name].append(node)
        return readers


def take_apart(model: ModelProto) -> Network:
    """Empties the model, which becomes the network's shell."""
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    nodes = [NodeProto.FromString(node.SerializeToString()) for node in graph.node]
    names = names_in(graph)
    graph.ClearField("node")
    graph.ClearField("initializer")
    # A copy, because a message gives back its memory only when all of it goes.
    network = Network(ModelProto.FromString(model.SerializeToString()), nodes, constants, names)
    bypass_identities(network)
    fold_constants(network)
    find_layers(network)
    network.nodes, values = needed(network.nodes, network.outputs)
    network.constants = {name: array for name, array in network.constants.items() if name in values}
    return network


def bypass_identities(network: Network) -> None:
    sources: dict[str, str] = {}
    for node in network.nodes:
        node.input[:] = [sources.get(name, name) for name in node.input]
        # A Dropout's third input may switch training on.
        if operator(node) in ("Identity", "Dropout") and len(node.input) < 3:
            sources[node.output[0]] = node.input[0]
    network.nodes, _ = needed(network.nodes, network.outputs)


def fold_constants(network: Network) -> None:
    known = set(network.constants)
    folded, rest = [], []
    for node in network.nodes:
        if operator(node) in FOLDED and known.issuperset(reads(node)):
            known.update(node.output)
            folded.append(node)
        else:
            rest.append(node)
    used = {name for node in rest for name in reads(node)}.union(network.outputs)
    results = [name for node in folded for name in node.output if name in used]
    if results:
        model = ModelProto(ir_version=network.shell.ir_version, opset_import=network.shell.opset_import)
        model.graph.node.extend(folded)
        operands = {name for node in folded for name in node.input} & network.constants.keys()
        model.graph.initializer.extend(
            numpy_helper.from_array(network.constants[name], name) for name in operands
        )
        model.graph.output.extend(ValueInfoProto(name=name) for name in results)
        network.constants.update(
            zip(results, ulna.load(model.SerializeToString(), threads=1).run(), strict=True)
        )
    network.nodes = rest


def find_layers(network: Network) -> None:
    readers = network.readers()
    absorbed: set[str] = set()
    nodes = []
    for node in network.nodes:
        if node.output[0] in absorbed:
            continue
        layer = as_layer(node, network.constants) if operator(node) in PRODUCTS else None
        if isinstance(layer, Layer):
            while len(after := readers[layer.output]) == 1 and absorb(layer, after[0], network.constants):
                absorbed.add(layer.output)
            network.layers[layer.output] = layer
        elif layer or operator(node) in RECURRENT:
            network.unfit.append(FloatLayer(label(node), node.op_type, layer or "it is recurrent"))
        nodes.append(layer.node if isinstance(layer, Layer) else node)
    network.nodes = nodes
    for inner in (inner for graph in subgraphs(nodes) for inner in graph.node):
        if operator(inner) in (*PRODUCTS, *RECURRENT):
            network.unfit.append(FloatLayer(label(inner), inner.op_type, "it is inside an If, Loop or Scan"))


def absorb(layer: Layer, node: NodeProto, constants: Arrays) -> bool:
    """Makes the layer do the node's work too, if that only scales and shifts each channel."""
    affine = channel_affine(layer, node, constants)
    if affine is None or not np.isfinite(affine).all():
        return False
    layer.scale_outputs(affine[0])
    layer.bias = (layer.bias + affine[1]).astype(np.float32)
    layer.node.output[0] = node.output[0]
    return True


def channel_affine(layer: Layer, node: NodeProto, constants: Arrays) -> tuple[Array, Array] | None:
    kind = operator(node)
    others = [name for name in node.input if name != layer.output]
    if not others or len(others) != len(node.input) - 1 or not all(name in constants for name in others):
        return None
    if kind == "BatchNormalization" and len(node.output) == 1 and layer.node.op_type != "MatMul":
        scale, shift, mean, variance = (constants[name].astype(np.float64) for name in others)
        factors = scale / np.sqrt(variance + attribute(node, "epsilon", 1e-5))
        return factors, shift - mean * factors
    if kind not in ("Add", "Mul") and (kind not in ("Sub", "Div") or node.input[0] != layer.output):
        return None
    values = layer.per_channel(constants[others[0]])
    if values is None:
        return None
    if kind in ("Add", "Sub"):
        return np.ones_like(values), values if kind == "Add" else -values
    return values if kind == "Mul" else 1 / values, np.zeros_like(values)
