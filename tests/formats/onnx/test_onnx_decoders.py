"""The operators of language models, against ONNX Runtime: fused on `cpu`, and spelled out on `reference`."""

import ml_dtypes
import numpy as np
import pytest

import ulna
from onnx_cases import assert_agrees, build, check, compare, floats, integers, oracle, rng
from ulna import _native

HEADS, KEY_HEADS, SIZE = 6, 2, 16


def kernels(model, feeds):
    plan = _native.plan(ulna.load(model.SerializeToString(), strict=True), *feeds.values())
    return [step["kernel"] for step in plan["steps"]]


def grouped(lengths, new, past, attributes="", packed=False, extras=None, turned=0):
    """GroupQueryAttention after which the sequences have these lengths."""
    batch = len(lengths)
    names = ["q", "", ""] if packed else ["q", "k", "v"]
    widths = [HEADS + 2 * KEY_HEADS] if packed else [HEADS, KEY_HEADS, KEY_HEADS]
    feeds = {name: floats(batch, new, heads * SIZE) for name, heads in zip(names, widths, strict=False)}
    feeds |= {name: floats(batch, KEY_HEADS, past, SIZE) for name in ("pk", "pv")}
    feeds |= {"last": np.array(lengths, np.int32) - 1, "total": np.array(max(lengths), np.int32)}
    names += ["pk", "pv", "last", "total"] + [""] * 10
    tables = {7: floats(400, turned // 2), 8: floats(400, turned // 2)} if turned else {}
    for position, array in (tables | (extras or {})).items():
        names[position] = f"extra{position}"
        feeds[names[position]] = array
    while not names[-1]:
        names.pop()
    attributes = ", ".join(
        filter(None, [f"num_heads={HEADS}, kv_num_heads={KEY_HEADS}", attributes, turned and "do_rotary=1"])
    )
    operands = ", ".join(name or '""' for name in names)
    return build(
        f"y, nk, nv = com.microsoft.GroupQueryAttention<{attributes}>({operands})",
        feeds,
        outputs=("y", "nk", "nv"),
    ), feeds


def check_grouped(lengths, new, past, counts=None, **options):
    """Only the rows that are not padding are specified."""
    model, feeds = grouped(lengths, new, past, **options)
    wanted = oracle(model.SerializeToString()).run(None, feeds)
    for backend in ("reference", "cpu"):
        got = ulna.load(model.SerializeToString(), backends=[backend], strict=True).run(feeds)
        assert [array.shape for array in got] == [array.shape for array in wanted]
        for i, length in enumerate(lengths):
            count = counts[i] if counts else length
            assert_agrees(got[0][i, :count], wanted[0][i, :count])
            for cache in (1, 2):
                assert_agrees(got[cache][i, :, :length], wanted[cache][i, :, :length])


STEPS = {
    "first prompt": ([30], 30, 0),
    "padded prompts": ([9, 4], 9, 0),
    "one token": ([201], 1, 200),
    "one token each": ([40, 7, 23], 1, 39),
    "later prompt": ([75], 35, 40),
    "a few tokens": ([143], 3, 140),
    "in a larger buffer": ([12], 1, 64),
    "prompt in a larger buffer": ([10], 10, 64),
}
FORMS = {
    "plain": {},
    "packed": {"packed": True},
    "rotated": {"packed": True, "turned": SIZE},
    "interleaved": {"attributes": "rotary_interleaved=1", "turned": SIZE},
    "window": {"attributes": "local_window_size=5"},
    "softcap": {"attributes": "softcap=2.0, scale=0.7"},
    "no softcap": {"attributes": "softcap=-2.0"},
    "smooth": {"attributes": "smooth_softmax=1"},
    "sinks": {"extras": {11: np.linspace(-1, 3, HEADS, dtype=np.float32)}},
    "both ways": {"attributes": "causal=0"},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("step", STEPS)
def test_group_query_attention(step, form):
    check_grouped(*STEPS[step], **FORMS[form])


@pytest.mark.parametrize("attributes", ["", "softcap=2.0"])
@pytest.mark.parametrize("step", STEPS)
def test_group_query_attention_with_a_bias(step, attributes):
    lengths, new, past = STEPS[step]
    check_grouped(
        lengths, new, past, attributes=attributes, extras={10: floats(len(lengths), 1, new, max(lengths))}
    )


@pytest.mark.parametrize("step", STEPS)
def test_group_query_attention_with_its_own_positions(step):
    lengths, new, past = STEPS[step]
    check_grouped(lengths, new, past, turned=SIZE, extras={9: rng.integers(0, 300, (len(lengths), new))})


def test_group_query_attention_with_padded_chunks():
    check_grouped([20, 11], 8, 32, counts=[8, 3], turned=SIZE, extras={16: np.array([8, 3], np.int32)})


@pytest.mark.parametrize(
    ("step", "options"),
    [
        (([12], 1, 5), {}),
        (([2], 3, 5), {}),
        (([6], 1, 5), {"extras": {10: floats(1, 1, 1, 3)}}),
        (([6], 1, 5), {"extras": {9: np.array([[-1]])}, "turned": SIZE}),
    ],
    ids=["a gap in the cache", "too short a length", "too short a bias", "a negative position"],
)
def test_group_query_attention_refuses_what_does_not_fit(step, options):
    model, feeds = grouped(*step, **options)
    for backend in ("reference", "cpu"):
        with pytest.raises(ulna.Error, match="GroupQueryAttention") as raised:
            ulna.load(model.SerializeToString(), backends=[backend]).run(feeds)
        assert raised.value.kind == "invalid_argument"


@pytest.mark.parametrize("beams", [False, True])
def test_multi_head_attention_in_a_shared_buffer(beams):
    feeds = {name: floats(4, 1, 32) for name in "qkv"} | {name: floats(4, 2, 12, 16) for name in ("pk", "pv")}
    feeds["used"] = np.array([7], np.int32)
    if beams:
        feeds["beams"] = rng.integers(0, 2, (2, 2, 12), np.int32)
    operands = ", ".join(['q, k, v, "", "", ""', *list(feeds)[3:]])
    model = build(
        f"y, nk, nv = com.microsoft.MultiHeadAttention<num_heads=2>({operands})",
        feeds,
        outputs=("y", "nk", "nv"),
    ).SerializeToString()
    session = oracle(model)
    binding = session.io_binding()
    wanted = {name: array.copy() for name, array in feeds.items()}
    for name, array in wanted.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output("y")
    for name, past in (("nk", wanted["pk"]), ("nv", wanted["pv"])):
        binding.bind_output(name, "cpu", 0, np.float32, past.shape, past.ctypes.data)
    session.run_with_iobinding(binding)
    for backend in ("reference", "cpu"):
        got = ulna.load(model, backends=[backend], strict=True).run(feeds)
        for ours, theirs in zip(
            got, [binding.copy_outputs_to_cpu()[0], wanted["pk"], wanted["pv"]], strict=True
        ):
            assert_agrees(ours, theirs)


def blocked_matmul(bits, block, depth, zero_points, rows, level=0, dtype=np.float32):
    blocks = -(-depth // block)
    constants = {
        "w": integers(np.uint8, 37, blocks, block * bits // 8),
        "s": floats(37 * blocks, dtype=dtype) / 64,
    }
    if zero_points == "packed":
        constants["z"] = integers(np.uint8, 37 * -(-blocks * bits // 8))
    if zero_points == "floats":
        constants["z"] = rng.uniform(0, 2**bits, 37 * blocks).astype(dtype)
    attributes = f"K={depth}, N=37, bits={bits}, block_size={block}, accuracy_level={level}"
    return (
        f"y = com.microsoft.MatMulNBits<{attributes}>(x, {', '.join(constants)})",
        {"x": floats(rows, depth, dtype=dtype)},
        constants,
    )


@pytest.mark.parametrize("rows", [1, 13])
@pytest.mark.parametrize(("block", "depth"), [(16, 48), (32, 100), (256, 512)])
@pytest.mark.parametrize(
    ("bits", "zero_points"),
    [(bits, form) for bits in (2, 4, 8) for form in ("default", "packed")] + [(2, "floats"), (4, "floats")],
)
def test_blocked_matmul(bits, zero_points, block, depth, rows):
    body, feeds, constants = blocked_matmul(bits, block, depth, zero_points, rows)
    check(body, feeds, constants)
    assert not any("i8" in kernel for kernel in kernels(build(body, feeds, constants), feeds))


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_blocked_matmul_rounds_its_input_at_level_4(bits):
    body, feeds, constants = blocked_matmul(bits, 32, 256, "packed", 5, level=4)
    model = build(body, feeds, constants)
    assert kernels(model, feeds) == [f"gemm i8 by u{bits}"]
    (wanted,) = oracle(build(body.replace("level=4", "level=0"), feeds, constants).SerializeToString()).run(
        None, feeds
    )
    session = ulna.load(model.SerializeToString())
    assert_agrees(session.run(feeds)[0], wanted, share=2e-2)
    for fault in (np.nan, np.inf):
        feeds["x"][2, 70] = fault
        assert (np.isfinite(session.run(feeds)[0]).all(axis=1) == [True, True, False, True, True]).all()


def test_blocked_matmul_in_halves():
    check(*blocked_matmul(4, 32, 64, "floats", 3, dtype=np.float16), share=1e-2)


@pytest.mark.parametrize(
    ("body", "constants", "bits"),
    [
        (
            "y = com.microsoft.MatMulNBits<K=512, N=512, block_size=32>(x, w, s)",
            {"w": (np.uint8, 512, 16, 16)},
            5,
        ),
        ("v = DequantizeLinear<axis=0, block_size=32>(w, s) y = MatMul(x, v)", {"w": (np.int8, 512, 512)}, 9),
        ("v = Cast<to=1>(w) y = MatMul(x, v)", {"w": (np.float16, 512, 512)}, 16),
        ("v = Cast<to=1>(w) y = MatMul(x, v)", {"w": (ml_dtypes.bfloat16, 512, 512)}, 16),
    ],
)
def test_weights_stay_as_narrow_as_in_the_file(body, constants, bits):
    dtype, *shape = constants["w"]
    constants = {
        "w": rng.uniform(0, 100, shape).astype(dtype),
        "s": floats(512, 16) if "NBits" in body else floats(16, 512),
    }
    feeds = {"x": floats(1, 512)}
    check(body, feeds, constants)
    plan = _native.plan(ulna.load(build(body, feeds, constants).SerializeToString()), *feeds.values())
    assert plan["weight_bytes"] < 1.01 * 512 * 512 * bits / 8


@pytest.mark.parametrize("with_zero_points", [False, True])
@pytest.mark.parametrize(
    ("dtype", "bits", "shape", "gather_axis", "quantize_axis"),
    [
        (np.uint8, 2, (9, 96), 0, 1),
        (np.uint8, 4, (9, 96), 0, 1),
        (np.uint8, 8, (9, 80), 0, 1),
        (np.uint8, 4, (9, 2, 64), 0, 2),
        (ml_dtypes.int4, 4, (9, 75), 0, 1),
        (ml_dtypes.uint4, 4, (9, 96), 0, -1),
        (ml_dtypes.int4, 4, (70, 9), 1, 0),
        (ml_dtypes.uint4, 4, (3, 9, 40), 1, 2),
    ],
)
def test_blocked_gather(dtype, bits, shape, gather_axis, quantize_axis, with_zero_points):
    def stored(dims):
        if dtype != np.uint8:
            return rng.integers(0, 16, dims).astype(dtype)
        return integers(np.uint8, *dims[:-1], -(-dims[-1] * bits // 8))

    blocks = list(shape)
    blocks[quantize_axis] = -(-shape[quantize_axis] // 32)
    constants = {"w": stored(shape), "s": floats(*blocks)} | (
        {"z": stored(blocks)} if with_zero_points else {}
    )
    attributes = f"bits={bits}, block_size=32, gather_axis={gather_axis}, quantize_axis={quantize_axis}"
    body = f"y = com.microsoft.GatherBlockQuantized<{attributes}>(w, x, s{', z' * with_zero_points})"
    check(body, {"x": np.array([[0, 8, -1], [-9, 9, -10]])}, constants)


def test_a_table_that_is_also_a_product_is_packed_once_and_read_from_there():
    feeds, table = {"x": np.array([[3, 700, -2]])}, {"w": floats(1000, 64)}
    body = "e = Gather(w, x) t = Transpose(w) y = MatMul(e, t)"
    check(body, feeds, table)
    assert kernels(build(body, feeds, table), feeds) == ["embedding", "gemm f32"]


@pytest.mark.parametrize(
    ("dtype", "kernel"),
    [(np.float16, "gemm f32 by f16"), (ml_dtypes.bfloat16, "gemm f32 by bf16"), (np.float32, "gemm f32")],
)
@pytest.mark.parametrize("has_an_outlier", [False, True])
def test_a_decoders_floats_are_held_as_halves_only_if_all_fit(dtype, kernel, has_an_outlier):
    body = """
        e = Gather(w, x) k = Concat<axis=2>(past, e) keys = Transpose<perm=[0, 1, 3, 2]>(k)
        scores = MatMul(e, keys) weights = Softmax(scores) mixed = MatMul(weights, k)
        t = Transpose(w) y = MatMul(mixed, t)"""
    table = floats(300, 32).astype(dtype).astype(np.float32)
    table[-1, -1] = np.pi if has_an_outlier else 1
    feeds = {"x": np.array([[[3, 299]]]), "past": floats(1, 1, 5, 32)}
    model = build(body, feeds, {"w": table}, ("y", "e"))
    compare(model, feeds)
    assert kernels(model, feeds)[-1] == ("gemm f32" if has_an_outlier else kernel)
    np.testing.assert_array_equal(ulna.load(model.SerializeToString()).run(feeds)[1], table[feeds["x"]])
