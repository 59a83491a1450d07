"""Small helpers for ONNX graphs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto, helper

#: The first opset whose DequantizeLinear has a scale for each channel, and the IR version that came with it.
LEAST_OPSET = 13
LEAST_IR_VERSION = 7
ONNX_DOMAINS = ("", "ai.onnx")


def operator(node: NodeProto) -> str:
    """Another domain's operator is never taken for the standard one of its name."""
    return node.op_type if node.domain in ONNX_DOMAINS else f"{node.domain}.{node.op_type}"


def label(node: NodeProto) -> str:
    return node.name or node.output[0]


def attribute(node: NodeProto, name: str, default: Any) -> Any:
    return next((helper.get_attribute_value(each) for each in node.attribute if each.name == name), default)


def subgraphs(nodes: Iterable[NodeProto]) -> Iterator[GraphProto]:
    """At any depth."""
    for node in nodes:
        for each in node.attribute:
            for graph in [each.g] if each.HasField("g") else each.graphs:
                yield graph
                yield from subgraphs(graph.node)


def reads(node: NodeProto) -> list[str]:
    """The node's inputs, and all that its subgraphs might take from outside."""
    names = list(node.input)
    for graph in subgraphs([node]):
        names += [name for inner in graph.node for name in inner.input]
        names += [output.name for output in graph.output]
    return [name for name in names if name]


def needed(nodes: Sequence[NodeProto], results: Iterable[str]) -> tuple[list[NodeProto], set[str]]:
    """The nodes and the values that the results depend on."""
    values = set(results)
    kept = []
    for node in reversed(nodes):
        if not values.isdisjoint(node.output):
            kept.append(node)
            values.update(reads(node))
    return kept[::-1], values


def small_model(
    nodes: Sequence[NodeProto], inputs: Sequence[ValueInfoProto], outputs: Iterable[str]
) -> ModelProto:
    """A model for Ulna alone, which needs no types for the outputs."""
    graph = helper.make_graph(nodes, "part", inputs, [ValueInfoProto(name=name) for name in outputs])
    opsets = [helper.make_opsetid("", LEAST_OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=LEAST_IR_VERSION)


class Names:
    """Makes names that a graph does not use yet."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)

    def new(self, wish: str) -> str:
        while wish in self._taken:
            wish += "_"
        self._taken.add(wish)
        return wish


def names_in(graph: GraphProto) -> set[str]:
    names: set[str] = set()
    for each in (graph, *subgraphs(graph.node)):
        names.update(value.name for value in each.input)
        names.update(tensor.name for tensor in each.initializer)
        names.update(name for node in each.node for name in (node.name, *node.output))
    return names
