"""What exporters spell out of a decoder's attention becomes the fused operators, and means the same."""

import numpy as np
import pytest

import spelled_out_decoder as spelled
import ulna
from onnx_cases import build, compare, floats
from ulna import _native


def kernels(model, feeds):
    plan = _native.plan(ulna.load(model.SerializeToString(), strict=True), *feeds.values())
    return [step["kernel"] for step in plan["steps"]]


def step(new, past, batch=1):
    cache = {name: floats(batch, spelled.KEY_HEADS, past, spelled.SIZE) for name in spelled.empty_cache()}
    return spelled.tokens(new, batch) | cache


def test_rotation_repeated_heads_and_the_cache_are_recognised():
    model = spelled.decoder()
    compare(model, step(1, 9), step(80, 0), step(1, 200, batch=2), step(70, 50), step(3, 1))
    steps = kernels(model, step(1, 9))
    assert sorted(steps) == ["concat"] * 2 + ["gemm f32"] * 3 + ["rotate f32"] * 2 + [
        "streamed attention f32"
    ]


def test_heads_that_are_tiled_are_not_taken_for_repeated_ones():
    compare(spelled.decoder(axis=1), step(1, 9), step(20, 4))


@pytest.mark.parametrize("shape", [(1, 2, 3, 5, 8), (2, 2, 3, 5, 8), (1, 2, 3, 5, 1)])
@pytest.mark.parametrize("merged", [(-1, 6, 5, 8), (-1, 3, 10, 8)])
def test_other_broadcasts_and_reshapes_keep_their_meaning(shape, merged):
    body = """
        lifted = Unsqueeze(k, two) wide = Expand(lifted, shape) all = Reshape(wide, merged)
        keys = Transpose<perm=[0, 1, 3, 2]>(all) scores = MatMul(q, keys) weights = Softmax(scores)
        y = MatMul(weights, all)"""
    feeds = {"q": floats(1, merged[1], 2, 8), "k": floats(1, 2, 5, 8)}
    constants = {"two": np.array([2]), "shape": np.array(shape), "merged": np.array(merged)}
    compare(build(body, feeds, constants, open_axes=(0, 2)), feeds)


@pytest.mark.parametrize(
    ("halves", "is_rotation"),
    [
        ("a, b = Split<axis=-1, num_outputs=2>(x)", True),
        ("b, a = Split<axis=-1, num_outputs=2>(x)", False),
        ("a = Slice(x, zero, four, last) b = Slice(x, four, eight, last)", True),
        ("a = Slice(x, zero, four, last) b = Slice(x, two, six, last)", False),
        ("a = Slice(x, zero, eight, last, two) b = Slice(x, four, eight, last)", False),
    ],
)
@pytest.mark.parametrize("table", [(5, 8), (3, 1, 5, 8)])
def test_only_a_turn_of_the_two_halves_is_a_rotation(halves, is_rotation, table):
    body = f"{halves} n = Neg(b) t = Concat<axis=-1>(n, a) u = Mul(s, t) v = Mul(x, c) y = Add(u, v)"
    numbers = {"zero": 0, "two": 2, "four": 4, "six": 6, "eight": 8, "last": -1}
    feeds = {"x": floats(1, 2, 5, 8), "c": floats(*table), "s": floats(*table)}
    model = build(body, feeds, {name: np.array([value]) for name, value in numbers.items()})
    compare(model, feeds)
    assert ("rotate f32" in kernels(model, feeds)) == (is_rotation and len(table) == 2)


def test_keys_and_values_may_be_joined_at_different_places():
    body = """
        k = Concat<axis=2>(a, b) v = Concat<axis=2>(b, a) keys = Transpose<perm=[0, 1, 3, 2]>(k)
        scores = MatMul(q, keys) weights = Softmax(scores) y = MatMul(weights, v)"""
    feeds = {"q": floats(1, 2, 1, 8), "a": floats(1, 2, 5, 8), "b": floats(1, 2, 2, 8)}
    compare(build(body, feeds, open_axes=(2,)), feeds)
