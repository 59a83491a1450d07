"""Decides which of the nodes between 8-bit layers work on 8-bit values too."""

from __future__ import annotations

from collections.abc import Iterable, Set

from onnx import NodeProto

from ulna.quantization._graphs import attribute, operator
from ulna.quantization._network import Network

#: Their results are elements of their operands, so both can have one encoding and nothing is rounded twice.
MOVES = {"Concat", "DepthToSpace", "Flatten", "Gather", "MaxPool", "Pad", "Reshape", "Resize", "Slice"}
MOVES |= {"SpaceToDepth", "Split", "Squeeze", "Transpose", "Unsqueeze"}
SUMS = {"Add", "AveragePool", "GlobalAveragePool"}
#: Engines fold these into the node before, so their operands are not rounded.
CLAMPS = {"Relu", "Clip"}


def operands(node: NodeProto) -> list[str]:
    """The inputs that hold data, as opposed to shapes, indices and bounds."""
    return list(node.input if node.op_type in ("Add", "Concat") else node.input[:1])


def rounded_operands(node: NodeProto) -> list[str]:
    """What the node reads as 8-bit values, if it is in a region."""
    return [] if node.op_type in CLAMPS else operands(node)


def can_join(node: NodeProto, network: Network) -> bool:
    kind = operator(node)
    if kind not in MOVES | SUMS | CLAMPS or any(name in network.constants for name in operands(node)):
        return False
    if kind == "Resize":
        is_crop = attribute(node, "coordinate_transformation_mode", b"") == b"tf_crop_and_resize"
        return not is_crop and attribute(node, "mode", b"nearest") == b"nearest"
    if kind == "Pad":
        # Only zero is sure to be within an encoding's range.
        fill = node.input[2] if len(node.input) > 2 else ""
        return not fill or (fill in network.constants and not network.constants[fill].any())
    return kind == "Split" or len(node.output) == 1


class Regions:
    def __init__(self, network: Network, unbounded: Set[str] = frozenset()) -> None:
        """`unbounded` has the values that no encoding can hold."""
        self._network = network
        self._producers = network.producers()
        self._readers = network.readers()
        self._joiners = [
            node
            for node in network.nodes
            if can_join(node, network) and unbounded.isdisjoint([*operands(node), *node.output])
        ]

    def around(self, layers: Iterable[str]) -> set[str]:
        """The layers, and the nodes that take 8-bit values from them and give only to others of the set."""
        layers = set(layers)
        inputs = {self._network.layers[name].input for name in layers}
        members = layers | {node.output[0] for node in self._joiners}

        def is_at_hand(value: str) -> bool:
            return value in inputs or (
                value in self._producers and self._producers[value].output[0] in members
            )

        def belongs(node: NodeProto) -> bool:
            # A concatenation would be rounded whole anyway, so its float pieces may as well be rounded first.
            is_fed = (any if node.op_type == "Concat" else all)(map(is_at_hand, operands(node)))
            readers = [
                each for name in node.output for each in self._readers[name] if each.op_type != "Shape"
            ]
            return is_fed and all(each.output[0] in members for each in readers)

        count = 0
        while count != len(members):
            count = len(members)
            for node in (*self._joiners, *reversed(self._joiners)):
                if node.output[0] in members and not belongs(node):
                    members.remove(node.output[0])
        return members

    def rounded(self, members: Set[str]) -> list[str]:
        """The values that these nodes read as 8 bits."""
        nodes = (node for node in self._network.nodes if node.output[0] in members)
        return list(dict.fromkeys(name for node in nodes for name in rounded_operands(node)))

    def sharing_encodings(self, members: Set[str]) -> list[list[str]]:
        """The rounded values, in groups that these nodes only move elements between."""
        groups = {name: [name] for name in self.rounded(members)}
        for node in self._joiners:
            if node.output[0] in members and node.op_type in MOVES:
                first, *others = (name for name in (*operands(node), *node.output) if name in groups)
                for other in others:
                    if groups[other] is not groups[first]:
                        groups[first] += groups[other]
                        groups.update(dict.fromkeys(groups[other], groups[first]))
        return [group for name, group in groups.items() if group[0] == name]

    def rounded_after(self, layer: str, members: Set[str]) -> list[str]:
        """The layer's result, if it is rounded for a sum or a concatenation rather than for a layer."""
        value = layer
        while len(after := self._readers[value]) == 1 and after[0].op_type in CLAMPS:
            value = after[0].output[0]
        is_rounded = any(node.output[0] in members and node.op_type in (*SUMS, "Concat") for node in after)
        return [value] if is_rounded else []
