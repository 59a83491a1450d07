"""Writes decoders with random weights, in the form that ONNX Runtime GenAI's builder gives them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

BLOCK = 32


@dataclass(frozen=True)
class Sizes:
    """Those of a model like Llama."""

    layers: int
    width: int
    inner: int
    heads: int
    key_heads: int
    vocabulary: int
    context: int = 8192

    @property
    def head_size(self) -> int:
        return self.width // self.heads


class Writer:
    def __init__(self, sizes: Sizes, accuracy_level: int, dtype: type[np.floating[Any]]) -> None:
        self.sizes = sizes
        self.accuracy_level = accuracy_level
        self.dtype = dtype
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._rng = np.random.default_rng(0)

    def constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return str(self.constants[-1].name)

    def node(
        self, kind: str, *inputs: str, more: tuple[str, ...] = (), name: str = "", **attributes: Any
    ) -> str:
        """Gives the first output, which `more` follow."""
        domain, _, kind = kind.rpartition(".")
        name = name or f"value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name, *more], name, domain=domain, **attributes))
        return name

    def matrix(self, rows: int, depth: int) -> tuple[str, str]:
        """Gives 4-bit codes and their scales, which fit 16 bits, as those of a model in halves do."""
        codes = self._rng.integers(0, 256, (rows, depth // BLOCK, BLOCK // 2), np.uint8)
        scales = self._rng.normal(0, 0.2 / depth**0.5, (rows, depth // BLOCK)).astype(np.float16)
        return self.constant(codes), self.constant(scales.astype(self.dtype))

    def product(
        self, x: str, rows: int, depth: int, matrix: tuple[str, str] | None = None, name: str = ""
    ) -> str:
        sizes = {"K": depth, "N": rows, "bits": 4, "block_size": BLOCK, "accuracy_level": self.accuracy_level}
        return self.node(
            "com.microsoft.MatMulNBits", x, *(matrix or self.matrix(rows, depth)), name=name, more=(), **sizes
        )

    def norm(self, x: str) -> str:
        scale = self._rng.uniform(0.5, 1.5, self.sizes.width).astype(self.dtype)
        return self.node("SimplifiedLayerNormalization", x, self.constant(scale), epsilon=1e-5)

    def layer(self, index: int, x: str, positions: list[str]) -> str:
        sizes = self.sizes
        packed = self.product(
            self.norm(x), (sizes.heads + 2 * sizes.key_heads) * sizes.head_size, sizes.width
        )
        past = [f"past_key_values.{index}.{kind}" for kind in ("key", "value")]
        mixed = self.node(
            "com.microsoft.GroupQueryAttention",
            *[packed, "", "", *past, *positions],
            more=(f"present.{index}.key", f"present.{index}.value"),
            num_heads=sizes.heads,
            kv_num_heads=sizes.key_heads,
            do_rotary=1,
        )
        x = self.node("Add", x, self.product(mixed, sizes.width, sizes.width))
        normed = self.norm(x)
        gate, up = (self.product(normed, sizes.inner, sizes.width) for _ in range(2))
        gated = self.node("Mul", self.node("Mul", gate, self.node("Sigmoid", gate)), up)
        return self.node("Add", x, self.product(gated, sizes.width, sizes.inner))

    def positions(self) -> list[str]:
        """The operands of attention that say where each token stands."""
        one = self.constant(np.array([1]))
        last = self.node("Sub", self.node("ReduceSum", "attention_mask", one, keepdims=0), one)
        total = self.node("Gather", self.node("Shape", "attention_mask"), self.constant(np.array(1)))
        pairs = self.sizes.head_size // 2
        angles = np.outer(np.arange(self.sizes.context), 1e4 ** (-np.arange(pairs) / pairs))
        return [
            *(self.node("Cast", count, to=TensorProto.INT32) for count in (last, total)),
            *(self.constant(turn(angles).astype(self.dtype)) for turn in (np.cos, np.sin)),
        ]


def decoder(
    sizes: Sizes, accuracy_level: int = 4, dtype: type[np.floating[Any]] = np.float32
) -> onnx.ModelProto:
    """A 4-bit decoder whose embeddings are tied to its last product."""
    writer = Writer(sizes, accuracy_level, dtype)
    positions = writer.positions()
    codes, scales = writer.matrix(sizes.vocabulary, sizes.width)
    table = writer.node("Reshape", codes, writer.constant(np.array([sizes.vocabulary, sizes.width // 2])))
    x = writer.node(
        "com.microsoft.GatherBlockQuantized", table, "input_ids", scales, bits=4, block_size=BLOCK
    )
    for index in range(sizes.layers):
        x = writer.layer(index, x, positions)
    writer.product(writer.norm(x), sizes.vocabulary, sizes.width, (codes, scales), name="logits")

    port, real = helper.make_tensor_value_info, helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def caches(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
        return [
            port(f"{prefix}.{index}.{kind}", real, ["batch", sizes.key_heads, length, "head_size"])
            for kind in ("key", "value")
            for index in range(sizes.layers)
        ]

    inputs = [
        port("input_ids", TensorProto.INT64, ["batch", "new"]),
        port("attention_mask", TensorProto.INT64, ["batch", "total"]),
        *caches("past_key_values", "past"),
    ]
    outputs = [port("logits", real, ["batch", "new", sizes.vocabulary]), *caches("present", "total")]
    graph = helper.make_graph(writer.nodes, "decoder", inputs, outputs, writer.constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)
