"""Rewrites that shape a graph for the kernels of `cpu`, judged by the steps that it runs."""

import numpy as np
import pytest

import ulna
from onnx_cases import assert_agrees, build, floats, oracle
from ulna import _native

CONSTANTS = {
    "w": floats(6, 6, 1, 1), "half": floats(3, 6, 1, 1), "scale": floats(6), "bias": floats(6),
    "per_channel": floats(6, 1, 1), "positive": np.abs(floats(6)) + 1, "scales": [1, 1, 4, 3.0],
    "ones": [1.0, 1.0], "zeros": [0.0, 0.0], "twos": [2.0, 2.0],
    "grouped": [0, 2, -1], "across_images": [1, 2, -1],
}  # fmt: skip


def pytorch_group_norm(scale="ones", rows="grouped"):
    return f"""g = Reshape(a, {rows}) n = InstanceNormalization(g, {scale}, zeros)
               s = Shape(a) r = Reshape(n, s) m = Mul(r, per_channel) b = Add(m, per_channel)"""


NORMS = {
    "instance": "b = InstanceNormalization(a, scale, bias)",
    "group": "b = GroupNormalization<num_groups=3>(a, scale, bias)",
    "group, from PyTorch": pytorch_group_norm(),
}
LOOK_ALIKES = {
    "scaled groups": pytorch_group_norm(scale="twos"),
    "rows that span images": pytorch_group_norm(rows="across_images"),
}


def kernels_for(body, x, open_axes=()):
    """Holds the result against ONNX Runtime's, and gives the kernel of each step."""
    model = build(body, {"x": x}, CONSTANTS, open_axes=open_axes).SerializeToString()
    session = ulna.load(model, strict=True)
    assert_agrees(session.run(x)[0], oracle(model).run(None, {"x": x})[0])
    return [step["kernel"] for step in _native.plan(session, x)["steps"]]


@pytest.mark.parametrize("open_axes", [(), (0,), (0, 2, 3)])
@pytest.mark.parametrize("name", NORMS)
def test_a_norm_between_convolutions_keeps_the_channels_last(name, open_axes):
    kernels = kernels_for(f"a = Conv(x, w) {NORMS[name]} y = Conv(b, w)", floats(2, 6, 20, 21), open_axes)
    assert "moments f32" in kernels
    assert kernels.count("transpose") == 2


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_a_look_alike_of_a_group_norm_is_left_alone(name):
    kernels = kernels_for(f"a = Conv(x, w) {LOOK_ALIKES[name]} y = Conv(b, w)", floats(2, 6, 5, 4))
    assert "moments f32" not in kernels


def test_a_nan_spoils_only_its_own_image():
    x = floats(2, 6, 20, 21)
    x[0, 0, 19, 20] = np.nan
    assert "moments f32" in kernels_for(f"a = Conv(x, w) {NORMS['group']} y = Conv(b, w)", x)


@pytest.mark.parametrize("open_axes", [(), (0, 2, 3)])
def test_an_image_is_transposed_before_it_is_enlarged(open_axes):
    body = 'a = Conv(x, w) y = Resize<mode="linear">(a, "", scales)'
    assert kernels_for(body, floats(2, 6, 5, 7), open_axes)[-2:] == ["transpose", "resize f32"]


@pytest.mark.parametrize(
    "source",
    [
        "p = Conv(x, half) q = Conv<strides=[1, 1]>(x, half) a = Concat<axis=1>(p, q)",
        "a = ConvTranspose<strides=[2, 2]>(x, w)",
    ],
)
def test_a_batch_norm_is_folded_into_the_products_before_it(source):
    body = f"{source} b = BatchNormalization(a, scale, bias, bias, positive) y = Relu(b)"
    kernels = " ".join(kernels_for(body, floats(2, 6, 5, 7)))
    assert not any(name in kernels for name in ("multiply", "add", "clamp")), kernels
