"""Finds the parts of an output that mixes scales, since the large values would hide errors in the small."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from ulna.quantization._calibration import observe
from ulna.quantization._graphs import attribute, operator
from ulna.quantization._network import Network
from ulna.quantization._samples import Array, Arrays

#: Slices have different scales if one kind is this many times the other, and none lies between.
SCALE_GAP = 4
#: Each element of their results comes from the same place in the first operand.
KEEP_PLACES = ("Identity", "Cast", "Clip", "Relu", "Sigmoid", "Tanh")


@dataclass(frozen=True)
class Part:
    """Some of an output's slices along one axis. Without an axis, it is the whole output."""

    output: str
    axis: int | None = None
    indices: tuple[int, ...] = ()

    def of(self, array: Array) -> Array:
        if self.axis is None:
            return array
        # An axis that had one length in the samples that were looked at may be shorter in another.
        indices = np.array(self.indices)
        slices: Array = array.take(indices[indices < array.shape[self.axis]], self.axis)
        return slices

    def __str__(self) -> str:
        if self.axis is None:
            return self.output
        runs = np.split(self.indices, np.flatnonzero(np.diff(self.indices) != 1) + 1)
        texts = [f"{run[0]}:{run[-1] + 1}" for run in runs]
        text = " and ".join(texts) if len(texts) <= 3 else f"{texts[0]} and {len(texts) - 1} more ranges"
        return f"{self.output}[{':, ' * self.axis}{text}]"


def find_parts(network: Network, feeds: Sequence[Arrays], threads: int) -> list[Part]:
    producers = network.producers()
    sources = {name: source_of(name, producers) for name in network.outputs}
    pieces = [name for node, _ in sources.values() if operator(node) == "Concat" for name in node.input]
    shapes: dict[str, set[tuple[int, ...]]] = {name: set() for name in (*network.outputs, *pieces)}
    levels: dict[str, list[list[Array]]] = {name: [] for name in network.outputs}
    for arrays in observe(network, shapes, feeds, threads):
        for name, array in arrays.items():
            shapes[name].add(array.shape)
        for name in levels:
            if arrays[name].size:
                levels[name].append(slice_levels(arrays[name]))

    parts = []
    for name, (node, transposes) in sources.items():
        parts.append(Part(name))
        if len({len(shape) for shape in shapes[name]}) > 1:
            continue
        if operator(node) == "Concat":
            parts += concatenated_parts(name, node, transposes, [shapes[piece] for piece in node.input])
        # A classifier's probabilities have one scale, however unlikely some classes are in the samples.
        is_one_list = all(sum(size > 1 for size in shape[1:]) <= 1 for shape in shapes[name])
        if not (operator(node) == "Softmax" and is_one_list):
            parts += scaled_parts(name, levels[name])
    return list(dict.fromkeys(parts))


def source_of(value: str, producers: dict[str, NodeProto]) -> tuple[NodeProto, list[NodeProto]]:
    """The node that lays out the value's elements, and the transposes that follow it."""
    transposes: list[NodeProto] = []
    while operator(node := producers.get(value, NodeProto())) in (*KEEP_PLACES, "Transpose"):
        if node.op_type == "Transpose":
            transposes.insert(0, node)
        value = node.input[0]
    return node, transposes


def concatenated_parts(
    output: str, concat: NodeProto, transposes: Sequence[NodeProto], pieces: Sequence[set[tuple[int, ...]]]
) -> Iterator[Part]:
    """`pieces` has the shapes that each operand was seen with."""
    rank = len(next(iter(pieces[0])))
    axis = attribute(concat, "axis", 0) % rank
    lengths = [{shape[axis] for shape in shapes} for shapes in pieces]
    if len(pieces) == 1 or any(len(seen) > 1 for seen in lengths):
        return
    for transpose in transposes:
        axis = attribute(transpose, "perm", range(rank)[::-1]).index(axis)
    for start, end in itertools.pairwise([0, *itertools.accumulate(map(min, lengths))]):
        if start < end:
            yield Part(output, axis, tuple(range(start, end)))


def slice_levels(array: Array) -> list[Array]:
    """For each axis, the root mean square of each slice."""
    squares = np.nan_to_num(array.astype(np.float64), posinf=0, neginf=0) ** 2
    axes = range(array.ndim)
    return [np.sqrt(squares.mean(tuple(other for other in axes if other != axis))) for axis in axes]


def scaled_parts(output: str, samples: Sequence[list[Array]]) -> Iterator[Part]:
    for axis, levels in enumerate(zip(*samples, strict=True)):
        if len(set(map(len, levels))) > 1:
            continue
        # The median ignores a slice that is large only where a sample happens to show something.
        typical = np.median(levels, 0)
        order = typical.argsort()
        rising = typical[order]
        gaps = np.flatnonzero((rising[1:] > SCALE_GAP * rising[:-1]) & (rising[:-1] > 0)) + 1
        for indices in np.split(order, gaps) if len(gaps) else ():
            yield Part(output, axis, tuple(sorted(indices.tolist())))
