"""The option `state`, against ONNX Runtime with each output fed back by hand."""

import logging
import pickle

import numpy as np
import pytest

import spelled_out_decoder as spelled
import ulna
from decoder_writer import Sizes, decoder
from onnx_cases import assert_agrees, build, floats, oracle, rng
from ulna import _native

TINY = Sizes(layers=2, width=64, inner=96, heads=4, key_heads=2, vocabulary=100, context=2200)


class FedBack:
    def __init__(self, model, first, pairs):
        self.session, self.past, self.pairs = oracle(model), first, pairs

    def run(self, feeds):
        names = [port.name for port in self.session.get_outputs()]
        results = dict(zip(names, self.session.run(None, feeds | self.past), strict=True))
        # An empty output stands for the state as it was.
        self.past = {
            name: results[out] if results[out].size else self.past[name] for name, out in self.pairs.items()
        }
        return [array for name, array in results.items() if name not in self.pairs.values()]


def follow(session, theirs, all_feeds, **tolerance):
    for feeds in all_feeds:
        for got, wanted in zip(session.run(feeds), theirs.run(feeds), strict=True):
            assert_agrees(got, wanted, **tolerance)


@pytest.fixture(scope="module")
def tiny():
    return decoder(TINY, accuracy_level=0).SerializeToString()


def tiny_oracle(model, batch=1, dtype=np.float32):
    kinds = [f"{layer}.{kind}" for layer in range(TINY.layers) for kind in ("key", "value")]
    pairs = {f"past_key_values.{kind}": f"present.{kind}" for kind in kinds}
    return FedBack(
        model, dict.fromkeys(pairs, np.zeros((batch, TINY.key_heads, 0, TINY.head_size), dtype)), pairs
    )


def conversation(*counts):
    return [
        {
            "input_ids": rng.integers(0, TINY.vocabulary, (1, count)),
            "attention_mask": np.ones((1, total), np.int64),
        }
        for count, total in zip(counts, np.cumsum(counts), strict=True)
    ]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"backends": ["reference"]},
        {"backends": ["opencl"]},
        {"memory_limit": 1 << 26},
        {"observer": lambda *_: None},
    ],
)
def test_a_decoder_keeps_its_cache(tiny, options):
    session = ulna.load(tiny, state="auto", strict=True, **options)
    assert [port.name for port in session.inputs + session.outputs] == [
        "input_ids",
        "attention_mask",
        "logits",
    ]
    for _ in range(2):
        follow(session, tiny_oracle(tiny), conversation(60, 1, 1, 3, 1, 30, 1))
        session.reset_state()


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_a_cache_outgrows_its_first_room(tiny, backend):
    follow(
        ulna.load(tiny, state="auto", backends=[backend], strict=True),
        tiny_oracle(tiny),
        conversation(1022, 1, 1, 1, 1, 1100, 1),
    )


@pytest.mark.parametrize(("level", "dtype", "share"), [(4, np.float32, 5e-2), (0, np.float16, 1e-2)])
def test_a_decoder_in_less_precision(level, dtype, share):
    model = decoder(TINY, level, dtype).SerializeToString()
    session = ulna.load(model, state="auto", strict=True)
    *first, last = conversation(9, 1, 1, 1)
    follow(session, tiny_oracle(model, dtype=dtype), first, share=share)
    assert_touches_no_whole_cache(session, last)


def assert_touches_no_whole_cache(session, feeds):
    """A step that moves a cache moves more than one that only copies a token's own rows."""
    steps = _native.plan(session, *feeds.values())["steps"]
    assert not [step for step in steps if step["kernel"] in ("concat", "write cache")]
    assert max((step["bytes"] for step in steps if step["kernel"] in ("copy", "transpose")), default=0) <= 512


def test_a_steady_token_compiles_nothing_and_copies_no_cache(tiny):
    messages = []
    session = ulna.load(tiny, state="auto", log=lambda level, text: messages.append(level))
    prompt, first, *rest, last = conversation(20, *[1] * 100)
    for feeds in (prompt, first):
        session.run(feeds)
    assert messages == [logging.DEBUG] * 2
    for feeds in rest:
        session.run(feeds)
    assert len(messages) == 2
    assert_touches_no_whole_cache(session, last)


def test_the_sequences_of_a_batch_have_lengths_of_their_own(tiny):
    session, theirs = ulna.load(tiny, state="auto"), tiny_oracle(tiny, batch=2)
    mask = np.arange(9) < np.array([[9], [4]])
    feeds = {"input_ids": rng.integers(0, 100, (2, 9)), "attention_mask": mask.astype(np.int64)}
    assert_agrees(session.run(feeds)[0][mask], theirs.run(feeds)[0][mask])
    masks = [np.pad(mask, [(0, 0), (0, more)], constant_values=True).astype(np.int64) for more in range(1, 8)]
    follow(
        session,
        theirs,
        [{"input_ids": rng.integers(0, 100, (2, 1)), "attention_mask": each} for each in masks],
    )


def test_a_run_that_fails_or_is_cancelled_leaves_the_cache(tiny):
    session, theirs = ulna.load(tiny, state="auto"), tiny_oracle(tiny)
    prompt, token, long, last = conversation(5, 1, 2000, 1)
    # A first run that fails does not settle the batch.
    with pytest.raises(ulna.Error, match="cache that holds 0"):
        session.run({"input_ids": np.ones((3, 1), np.int64), "attention_mask": np.ones((3, 4), np.int64)})
    follow(session, theirs, [prompt])
    with pytest.raises(ulna.Error, match="cannot start at 8 in a cache that holds 5"):
        session.run(token | {"attention_mask": np.ones((1, 9), np.int64)})
    with pytest.raises(ulna.Error, match="cannot start at -1"):
        session.run({"input_ids": [[1, 2, 3]], "attention_mask": [[1, 1]]})
    with pytest.raises(ulna.Error, match="axis 0 of input 'input_ids' is now 2; reset the state first"):
        session.run({name: np.tile(array, (2, 1)) for name, array in token.items()})
    # This one would write over the rows that are in use.
    with pytest.raises(ulna.Error) as raised:
        session.run(long | {"attention_mask": long["attention_mask"][:, :2000]}, timeout=1e-3)
    assert raised.value.kind == "cancelled"
    follow(session, theirs, [token, long, last])


def test_a_clone_and_a_pickle_hold_conversations_of_their_own(tiny):
    session = ulna.load(tiny, state="auto")
    first, *rest = conversation(6, 1, 1)
    theirs = tiny_oracle(tiny)
    follow(session, theirs, [first])
    for other in (session.clone(), pickle.loads(pickle.dumps(session))):
        follow(other, tiny_oracle(tiny), conversation(3, 1, 1))
    follow(session, theirs, rest)
    assert session.check(first).passed


@pytest.mark.parametrize("batch", [1, 3])
def test_a_spelled_out_decoder_reads_its_cache_in_place(batch):
    model = spelled.decoder().SerializeToString()
    session = ulna.load(model, state="auto", strict=True)
    theirs = FedBack(
        model, spelled.empty_cache(batch), {"past_key": "present_key", "past_value": "present_value"}
    )
    follow(session, theirs, [spelled.tokens(count, batch) for count in (40, 1, 1, 70, 1)])
    assert_touches_no_whole_cache(session, spelled.tokens(1, batch))


def test_a_merged_decoder_keeps_what_only_its_first_step_gives():
    model = spelled.merged_decoder().SerializeToString()
    pairs = {f"past_{name}": f"present.{name}" for name in ("key", "value", "memory")}
    session = ulna.load(model, state=pairs, strict=True)
    theirs = FedBack(model, spelled.empty_cache() | {"past_memory": spelled.empty_cache()["past_key"]}, pairs)
    steps = [(30, False), (1, True), (2, True), (5, False), (1, True), (1, True)]
    *all_feeds, last = [
        spelled.tokens(count) | {"use_cache_branch": np.array([later])} for count, later in steps
    ]
    follow(session, theirs, all_feeds)
    assert_touches_no_whole_cache(session, last)


@pytest.mark.parametrize("new", [1, 6])
def test_tensor_scatter_writes_in_place(new):
    body = """
        present_key = TensorScatter(past_key, k, at) present_value = TensorScatter(past_value, v, at)
        y = Attention<is_causal=1>(q, present_key, present_value, "", "", "", lengths)"""
    first = {name: np.zeros((2, 2, 40, 4), np.float32) for name in ("past_key", "past_value")}

    def feeds(*starts):
        rows = {"q": floats(2, 4, new, 4), "k": floats(2, 2, new, 4), "v": floats(2, 2, new, 4)}
        return rows | {"at": np.array(starts), "lengths": np.array(starts) + new}

    model = build(
        body, feeds(0, 0) | first, outputs=("y", "present_key", "present_value"), opset=24
    ).SerializeToString()
    session = ulna.load(model, state="auto", strict=True)
    theirs = FedBack(model, first, {name: name.replace("past", "present") for name in first})
    follow(session, theirs, [feeds(0, 0), feeds(new, 1), feeds(20, 2), feeds(3, 30)])
    with pytest.raises(ulna.Error, match="do not fit"):
        session.run(feeds(0, 40))
    follow(session, theirs, [feeds(34, 34)])
    if new == 1:
        assert_touches_no_whole_cache(session, feeds(0, 0))


# The shape of `n` is data, so a model with these nodes runs in stages.
IN_STAGES = "p = Relu(x) n = NonZero(p) s = ReduceSum(hn) c = Cast<to=1>(n) y = Add(c, s)"


def streaming(body, state, open_axes):
    feeds = {"x": floats(3, 4), "h": np.zeros(state, np.float32)}
    constants = {"axis": np.array([1]), "start": np.array([-6]), "end": np.array([99]), "zero": np.array([0])}
    model = build(body, feeds, constants, ("y", "hn"))
    model.graph.input[0].type.tensor_type.shape.dim[0].Clear()
    for axis in open_axes:
        model.graph.input[1].type.tensor_type.shape.dim[axis].Clear()
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("body", "state", "open_axes"),
    [
        ("s = Add(h, x) hn = Tanh(s) y = Mul(hn, x)", (2, 3, 4), [1]),
        ("s = Concat<axis=1>(h, x) hn = Slice(s, start, end, axis) y = CumSum(s, axis)", (3, 0), [0, 1]),
        ("hn = Concat<axis=1>(h, x) y = CumSum(hn, axis)", (3, 0), [0, 1]),
        ("hn = Identity(h) y = Add(h, x)", (3, 4), []),
        (f"hn = Concat<axis=1>(h, x) {IN_STAGES}", (3, 0), [0, 1]),
        (f"hn = Add(h, x) {IN_STAGES}", (3, 4), [0]),
    ],
)
def test_streaming_state_starts_as_zeros_of_the_right_shape(body, state, open_axes):
    model = streaming(body, state, open_axes)
    theirs = FedBack(model, {"h": np.zeros(state, np.float32)}, {"h": "hn"})
    follow(ulna.load(model, state="auto"), theirs, [{"x": floats(3, 4)} for _ in range(4)])


def test_silero_streams(test_data):
    model = (test_data / "models/silero_vad.onnx").read_bytes()
    theirs = FedBack(model, {"state": np.zeros((2, 2, 128), np.float32)}, {"state": "stateN"})
    chunks = [{"input": floats(2, 576) / 8, "sr": np.array(16000)} for _ in range(6)]
    follow(ulna.load(model, state={"state": "stateN"}), theirs, chunks, slack=1e-6)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"absent": "y"}, "state absent=y: the model has no input 'absent'"),
        ({"a": "absent"}, "state a=absent: the model has no output 'absent'"),
        ({"a": "z"}, r"state a=z: the input is f32\[2\], but the output is f32\[4\]"),
        ({"a": "i"}, r"state a=i: the input is f32\[2\], but the output is i32\[2\]"),
        ({"a": "y", "b": "y"}, "state b=y: that output is in two pairs"),
        ("auto", "name the pairs instead"),
        ("yes", "must be 'auto' or a dict"),
    ],
)
def test_a_wrong_pair_is_named(state, message):
    body = "y = Add(a, b) z = Concat<axis=0>(a, b) i = Cast<to=6>(a)"
    model = build(body, {"a": floats(2), "b": floats(2)}, outputs="yzi").SerializeToString()
    with pytest.raises(ulna.Error, match=message) as raised:
        ulna.load(model, state=state)
    assert raised.value.kind == "invalid_argument"


def test_a_dimension_that_only_looks_like_the_batch_is_refused():
    model = streaming("pads = Concat<axis=0>(axis, zero) hn = Pad(h, pads) y = Identity(x)", (1,), [0])
    with pytest.raises(ulna.Error, match=r"state h=hn changes from \[3\] to \[4\]"):
        ulna.load(model, state="auto").run(floats(3, 4))


def with_open_axes(body, feeds, constants, axes, opset=21):
    """`axes` has a letter for each leading axis of an input: its name, ? for none, or . to leave it fixed."""
    model = build(body, feeds, constants, ("y", "hn"), opset)
    for port in model.graph.input:
        for dim, name in zip(port.type.tensor_type.shape.dim, axes.get(port.name, ""), strict=False):
            if name != ".":
                dim.dim_param = name.strip("?")
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("body", "x", "h", "axes"),
    [
        ("hn = Concat<axis=0>(h, x) y = Neg(hn)", (5, 2, 3), (0, 2, 3), {"h": "???", "x": "???"}),
        ('y, hn = GRU<hidden_size=4>(x, w, r, "", "", h)', (5, 2, 3), (1, 2, 4), {"h": ".?", "x": "??"}),
        ("c = Concat<axis=1>(x, h) hn = MatMul(c, m) y = Neg(hn)", (2, 3), (2, 4), {"h": "bw", "x": "b"}),
        ("hn = Add(h, x) y = Concat<axis=0>(h, x)", (1, 3), (1, 3), {"h": "b", "x": "b"}),
    ],
)
def test_open_dimensions_follow_from_how_the_model_uses_them(body, x, h, axes):
    first = {"h": np.zeros(h, np.float32)}
    constants = {"w": floats(1, 12, 3), "r": floats(1, 12, 4), "m": floats(7, 4)}
    model = with_open_axes(body, {"x": floats(*x)} | first, constants, axes)
    follow(
        ulna.load(model, state="auto"),
        FedBack(model, first, {"h": "hn"}),
        [{"x": floats(*x)} for _ in range(3)],
    )


@pytest.mark.parametrize("axes", [".m", "bm"])
@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_a_capacity_that_is_left_open_is_refused(mode, axes):
    feeds = {"x": floats(1, 1, 3), "at": np.array([0]), "h": floats(1, 8, 3)}
    body = f'hn = TensorScatter<mode="{mode}">(h, x, at) y = Neg(hn)'
    with pytest.raises(ulna.Error, match="state h=hn: nothing says how large axis 1"):
        ulna.load(with_open_axes(body, feeds, {}, {"h": axes, "x": "b"}, 24), state="auto")


@pytest.mark.parametrize("pieces", ["h, x", "x, h"])
def test_a_branch_that_empties_a_growing_state_is_obeyed(pieces):
    body = f"""
        hn = If<then_branch = a () => (float[?] t) {{ t = Concat<axis=0>({pieces}) }},
                else_branch = b () => (float[?] e) {{ e = Constant<value=float[0] {{}}>() }}>(more)
        y = Concat<axis=0>(x, h)"""
    model = with_open_axes(body, {"x": floats(2), "more": np.array(True), "h": floats(0)}, {}, {"h": "?"})
    session = ulna.load(model, state="auto")
    assert [len(session.run(floats(2), more)[0]) for more in (True, True, False, True)] == [2, 4, 6, 2]
