"""A layer of a decoder as PyTorch exports it from Transformers, in ONNX's text syntax."""

import numpy as np
import onnx
from onnx import helper

from onnx_cases import build, floats

HEADS, KEY_HEADS, SIZE = 4, 2, 8
WIDTH = HEADS * SIZE


def heads_of(name):
    return f"""
        {name}_flat = MatMul(x, w{name})
        {name}_split = Reshape({name}_flat, to_heads)
        {name} = Transpose<perm=[0, 2, 1, 3]>({name}_split)"""


def rotated(name):
    return f"""
        {name}_front = Slice({name}, zero, half, three)
        {name}_back = Slice({name}, half, far, three)
        {name}_negated = Neg({name}_back)
        {name}_turned = Concat<axis=-1>({name}_negated, {name}_front)
        {name}_cos = Mul({name}, cos)
        {name}_sin = Mul({name}_turned, sin)
        {name}_rotated = Add({name}_cos, {name}_sin)"""


def repeated(name, axis):
    """With another axis than 2 the heads are tiled, which must not be taken for repeating each."""
    widened = "batch, key_heads, group" if axis == 2 else "batch, group, key_heads"
    return f"""
        {name}_lifted = Unsqueeze({name}, {"two" if axis == 2 else "one"})
        {name}_to_wide = Concat<axis=0>({widened}, total, size)
        {name}_wide = Expand({name}_lifted, {name}_to_wide)
        {name}_to_all = Concat<axis=0>(batch, heads, total, size)
        {name}_all = Reshape({name}_wide, {name}_to_all)"""


def body(cache, axis=2):
    return f"""
        {heads_of("q")} {heads_of("k")} {heads_of("v")}
        batch = Shape<end=1>(x)
        {cache}
        total = Shape<start=2, end=3>(present_key)
        new = Shape<start=1, end=2>(x)
        old = Sub(total, new)
        {repeated("present_key", axis)} {repeated("present_value", axis)}
        dims = Shape(present_key_all)
        front = Slice(dims, zero, two) rows = Slice(dims, two, three) columns = Slice(dims, three, far)
        to_matrices = Concat<axis=0>(rest, rows, columns)
        matrices = Reshape(present_key_all, to_matrices)
        swapped = Transpose<perm=[0, 2, 1]>(matrices)
        to_keys = Concat<axis=0>(front, columns, rows)
        keys = Reshape(swapped, to_keys)
        scores = MatMul(q_rotated, keys)
        to_mask = Concat<axis=0>(new, total)
        all_hidden = Expand(lowest, to_mask)
        diagonal = Add(old, one)
        mask = Trilu(all_hidden, diagonal)
        masked = Add(scores, mask)
        weights = Softmax(masked)
        mixed = MatMul(weights, present_value_all)
        y = Transpose<perm=[0, 2, 1, 3]>(mixed)"""


JOINED = f"""{rotated("q")} {rotated("k")}
    present_key = Concat<axis=-2>(past_key, k_rotated)
    present_value = Concat<axis=-2>(past_value, v)"""
FIRST = f"""{rotated("q")} {rotated("k")}
    present_key = Identity(k_rotated)
    present_value = Identity(v)"""
OUTPUTS = ("y", "present_key", "present_value")
NUMBERS = {"zero": 0, "one": 1, "two": 2, "three": 3, "half": SIZE // 2, "far": 1 << 40, "rest": -1}
NUMBERS |= {"heads": HEADS, "key_heads": KEY_HEADS, "group": HEADS // KEY_HEADS, "size": SIZE}


def tokens(count, batch=1):
    return {
        "x": floats(batch, count, WIDTH),
        **{name: floats(batch, 1, count, SIZE) for name in ("cos", "sin")},
    }


def empty_cache(batch=1):
    return {name: np.zeros((batch, KEY_HEADS, 0, SIZE), np.float32) for name in ("past_key", "past_value")}


def decoder(axis=2):
    constants = {name: np.array([value]) for name, value in NUMBERS.items()}
    constants |= {"to_heads": np.array([0, 0, -1, SIZE]), "lowest": np.finfo(np.float32).min}
    constants |= {
        f"w{name}": floats(WIDTH, heads * SIZE) / 4
        for name, heads in zip("qkv", (HEADS, KEY_HEADS, KEY_HEADS), strict=True)
    }
    model = build(body(JOINED, axis), tokens(1) | empty_cache(), constants, OUTPUTS)
    for port in model.graph.input:
        dims = port.type.tensor_type.shape.dim
        dims[0].dim_param = "batch"
        dims[-2].dim_param = "past" if port.name.startswith("past") else "new"
    return model


def merged_decoder():
    """As Optimum writes it: the first step has its own branch, which alone computes `memory`."""
    model = decoder()

    def branch(text, memory):
        graph = onnx.parser.parse_graph(f"branch () => () {{ {text} {memory} z = Add(y, shift) }}")
        graph.output.extend(map(helper.make_empty_tensor_value_info, ("z", *OUTPUTS[1:], "present_memory")))
        return graph

    mean = "shift = ReduceMean<keepdims=0>({})"
    first = branch(body(FIRST), "present_memory = Neg(k) " + mean.format("present_memory"))
    later = branch(
        body(JOINED),
        f"present_memory = Constant<value=float[0, {KEY_HEADS}, 1, {SIZE}] {{}}>() "
        + mean.format("past_memory"),
    )
    outputs = ["logits", "present.key", "present.value", "present.memory"]
    del model.graph.node[:], model.graph.output[:]
    model.graph.node.append(
        helper.make_node("If", ["use_cache_branch"], outputs, then_branch=later, else_branch=first)
    )
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
    model.graph.input.append(
        helper.make_tensor_value_info(
            "past_memory", onnx.TensorProto.FLOAT, ["batch", KEY_HEADS, "heard", SIZE]
        )
    )
    model.graph.input.append(helper.make_tensor_value_info("use_cache_branch", onnx.TensorProto.BOOL, [1]))
    return model
