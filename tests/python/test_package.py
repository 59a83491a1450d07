"""The Python package."""

import gc
import pickle
import runpy
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import ulna
from conftest import ROOT
from tflite_cases import operand, result, weights
from tflite_writer import Op, Subgraph, Tensor, model_of, pack, table, write


def difference(dtype="float32"):
    a, b = (Tensor(dtype, (1, 3), name=name, extra={"shapeSignature": [-1, 3]}) for name in "ab")
    return pack(
        model_of(Subgraph([Op("SUB", [a, b], [Tensor(dtype, name="c")], table("SubOptions"))], [a, b]))
    )


A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.ones((2, 3), np.float32)


@pytest.fixture
def session():
    return ulna.load(difference())


def test_example(capsys):
    runpy.run_path(str(ROOT / "examples/demo/classify.py"))
    assert capsys.readouterr().out.startswith("star")


def test_inputs_by_position_or_by_name(session):
    np.testing.assert_array_equal(session.run(A, B), [A - B])
    np.testing.assert_array_equal(session.run({"b": A, "a": B}), [B - A])


def test_model_from_a_path_or_from_memory(tmp_path):
    path = tmp_path / "modèle.tflite"
    path.write_bytes(difference())
    for source in (path, str(path), bytearray(difference()), memoryview(difference())):
        np.testing.assert_array_equal(ulna.load(source).run(A, B), [A - B])


def test_clone_and_outputs_outlive_the_session_and_its_bytes():
    x, w = operand("f32", (2, 4096)), weights("f32", (64, 4096), 4096)
    layer = Op("FULLY_CONNECTED", [x, w, None], [result("f32")], table("FullyConnectedOptions"))
    session = ulna.load(write(layer), backends="reference")
    (first,), clone = session.run(x.feed), session.clone()
    del session
    gc.collect()
    np.testing.assert_allclose(first, x.feed @ w.data.T, atol=1e-3)
    np.testing.assert_array_equal(clone.run(x.feed)[0], first)


def test_each_run_gives_new_writable_arrays(session):
    (first,) = session.run(A, B)
    session.run(B, B)
    first += 1
    np.testing.assert_array_equal(first, A)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "change",
    [
        np.asfortranarray,
        unaligned,
        lambda a: a.astype(">f4"),
        lambda a: np.repeat(a, 2, 1)[:, ::2],
        np.ndarray.tolist,
    ],
)
def test_arrays_in_any_layout(session, change):
    np.testing.assert_array_equal(session.run(change(A), B), [A - B])


def test_dense_inputs_are_not_copied(session):
    big = np.ones((1 << 18, 3), np.float32)
    big.flags.writeable = False
    tracemalloc.start()
    session.run(big, big)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < big.nbytes / 10


@pytest.mark.parametrize(
    "dtype", ["float16", "float64", "uint16", "uint32", "int64", "uint64", "bool", ml_dtypes.bfloat16]
)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)], ids=str)
def test_every_type_passes_through(dtype, shape):
    array = np.asarray(operand("f32", shape, 0, 9).feed, dtype)
    x = Tensor(array.dtype.name, shape)
    session = ulna.load(pack(model_of(Subgraph([], [x], [x]))))
    assert session.inputs[0].dtype == array.dtype
    np.testing.assert_array_equal(session.run(array)[0], array, strict=True)
    out = np.zeros_like(array)
    session.run(array, out=[out])
    np.testing.assert_array_equal(out, array)


def test_the_package_shows_only_its_api():
    assert {name for name in dir(ulna) if not name.startswith("_")} - {"compat", "quantization"} == set(
        ulna.__all__
    )
    with pytest.raises(TypeError, match=r"ulna\.load"):
        ulna.Session("model.onnx")


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ((A,), "1 inputs were given; the model takes 'a', 'b'"),
        (({"a": A},), "input 'b' is missing"),
        (({"a": A, "b": B, "c": B},), "no input 'c'"),
        ((A, B.astype(np.float64)), "input 'b' takes float32, but was given float64"),
        ((A, B.T), r"\[3,2\]"),
        ((A, np.ones((5, 3), np.float32)), r"\[5,3\]"),
        ((A, None), "was given object"),
        ((A, [[1, 2], [3]]), "not an array"),
    ],
)
def test_wrong_inputs_leave_the_session_usable(session, inputs, cause):
    with pytest.raises(ulna.Error, match=cause) as caught:
        session.run(*inputs)
    assert caught.value.kind == "invalid_argument"
    np.testing.assert_array_equal(session.run(A, B), [A - B])


def test_plain_numbers_must_fit_an_integer_input():
    session = ulna.load(difference("int32"))
    assert session.run([[5, 6, 7]], [[1, 1, 1]])[0].tolist() == [[4, 5, 6]]
    with pytest.raises(ulna.Error, match="cannot hold"):
        session.run([[5, 6, 7.5]], [[1, 1, 1]])


@pytest.mark.parametrize("options", [{"backends": ["abacus"]}, {"precision": "int4"}, {"threads": -2}])
def test_wrong_options(options):
    with pytest.raises(ulna.Error, match=r"abacus|int4|-2"):
        ulna.load(difference(), **options)


def test_error_has_a_kind_and_survives_pickling(tmp_path):
    with pytest.raises(ulna.Error, match=r"absent\.tflite") as caught:
        ulna.load(tmp_path / "absent.tflite")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.kind, str(copy)) == ("io", str(caught.value))


def test_many_threads_share_a_session(session):
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda i: session.run(A * i, B)[0], range(200)))
    np.testing.assert_array_equal(outputs, [A * i - B for i in range(200)])


def test_run_releases_the_interpreter_lock(session):
    """With switching in effect turned off, the waiting thread can get in only while `run` lets go."""
    go, got_in = threading.Event(), threading.Event()
    waiter = threading.Thread(target=lambda: (go.wait(), got_in.set()))
    waiter.start()
    big = np.ones((1 << 16, 3), np.float32)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(session.run(big, big) and got_in.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        waiter.join()


def test_outputs_go_into_the_callers_arrays():
    session = ulna.load(ROOT / "examples/demo/shapes.tflite")
    port = session.inputs[0]
    image = np.random.default_rng(0).uniform(0, 100, [dim or 1 for dim in port.shape]).astype(port.dtype)
    (wanted,) = session.run(image)
    out = [np.zeros_like(wanted)]
    assert session.run(image, out=out) is out
    np.testing.assert_array_equal(out[0], wanted)

    wanted.flags.writeable = False
    for bad, cause in [([], "holds 0"), ([wanted], "writable"), ([out[0][..., :1].copy()], "shape")]:
        with pytest.raises(ulna.Error, match=cause):
            session.run(image, out=bad)
