"""Ulna as a delegate of stock LiteRT. `tflite_cases.check` also passes every operator's tests through it."""

import ctypes
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ai_edge_litert.interpreter import load_delegate

import ulna
from programs import call
from test_tflite_models import MODELS, STATEFUL, assert_call_agrees, inputs_for, oracle
from tflite_cases import FP32, LiteRT, assert_agrees, bias, delegated, operand, result, weights
from tflite_writer import SAME, Op, Tensor, constant, given, ints, table, write

ROOT = Path(__file__).resolve().parents[2]
WHOLE = {"disable-tflite-runtime-fallback": "true"}
TALKATIVE = {"logging-severity": "info"}
VARIABLE_OPERATORS = {"ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE", "VAR_HANDLE"}


def kept_by_litert(capfd):
    return re.findall(r"LiteRT keeps node \d+ \((\w+)\)", capfd.readouterr().err)


def partitions(engine):
    return sum(op["op_name"] == "DELEGATE" for op in engine.interpreter._get_ops_details())


def convolution(x, y, w=None):
    w = w or weights("f32", (4, 3, 3, 4), 36)
    options = table("Conv2DOptions", padding=SAME, strideW=1, strideH=1)
    return Op("CONV_2D", [x, w, bias(x, w, 4)], [y], options)


def small_model():
    x = operand("f32", (1, 5, 5, 4))
    return write(convolution(x, result("f32"))), x.feed


@pytest.mark.parametrize("name", MODELS)
def test_real_models(test_data, capfd, name):
    """Every node but those of variables is taken, and so is every multiply-add."""
    path = test_data / "models" / f"{name}.tflite"
    feed = inputs_for(path, path.parent)[0]
    engine = delegated(path, TALKATIVE, "BUILTIN_WITHOUT_DEFAULT_DELEGATES")
    if name.startswith("wake_word"):
        assert set(kept_by_litert(capfd)) == VARIABLE_OPERATORS
    else:
        assert (kept_by_litert(capfd), partitions(engine)) == ([], 1)
    np.testing.assert_equal(engine.run(*feed), ulna.load(path).run(*feed))

    model, feeds, expected, steps = oracle(path)
    engine = delegated(model, kernels="AUTO")
    for feed, wanted in zip(feeds, expected, strict=True):
        assert_call_agrees(
            name,
            engine.run(*feed),
            wanted,
            steps,
            lambda f=feed: ulna.load(model, backends="reference").run(*f),
        )


@pytest.mark.parametrize("name", [name for name in STATEFUL if "lstm" in name])
def test_litert_can_reset_recurrent_state(test_data, name):
    model, feeds, _, _ = oracle(test_data / "models" / f"{name}.tflite")
    engine = delegated(model, WHOLE)
    first, second = (engine.run(*feeds[0])[-1] for _ in range(2))
    assert not np.array_equal(first, second)
    engine.interpreter.reset_all_variables()
    np.testing.assert_array_equal(engine.run(*feeds[0])[-1], first)


def test_follows_resizes():
    model, _ = small_model()
    engine, plain = delegated(model, WHOLE), LiteRT(model)
    for shape in [(1, 5, 5, 4), (4, 5, 5, 4), (2, 5, 5, 4), (1, 9, 3, 4), (1, 5, 5, 4)]:
        feed = operand("f32", shape).feed
        assert_agrees(engine.run(feed)[0], plain.run(feed)[0], FP32)
    with pytest.raises(RuntimeError, match=r"Ulna: .*7 channels"):
        engine.run(operand("f32", (1, 5, 5, 7)).feed)
    assert_agrees(engine.run(feed)[0], plain.run(feed)[0], FP32)


def test_follows_resizes_that_change_a_fully_connected_layer_s_rows():
    x, w = operand("f32", (1, 2, 4)), weights("f32", (3, 8), 8)
    model = write(Op("FULLY_CONNECTED", [x, w, None], [result("f32")], table("FullyConnectedOptions")))
    engine, plain = delegated(model, WHOLE), LiteRT(model)
    for shape in [(1, 2, 4), (3, 2, 4), (1, 4, 2), (2, 2, 8)]:
        feed = operand("f32", shape).feed
        assert_agrees(engine.run(feed)[0], plain.run(feed)[0], FP32)


def test_follows_a_change_of_rank():
    engine = delegated(write(Op("NEG", [operand("f32", (2,))], [result("f32")])), WHOLE)
    for shape in [(2,), (3, 1, 2), (0, 2), (4,)]:
        feed = operand("f32", shape).feed
        assert_agrees(engine.run(feed)[0], -feed)


def test_shapes_may_depend_on_data_on_both_sides_of_a_kept_node(capfd):
    flags, places = given([True, False, True], "bool"), Tensor("int64", (2, 1))
    reals, pairs, sizes = Tensor("float32", (2, 1)), Tensor("complex64", (2, 1)), Tensor("float32", (2, 1))
    engine = delegated(
        write(
            Op("WHERE", [flags], [places]),
            Op("CAST", [places], [reals]),
            Op("CAST", [reals], [pairs]),
            Op("COMPLEX_ABS", [pairs], [sizes]),
            Op("NEG", [sizes], [result("f32")]),
        ),
        TALKATIVE,
    )
    assert (kept_by_litert(capfd), partitions(engine)) == (["CAST", "COMPLEX_ABS"], 2)
    for feed in ([0, 1, 1], [1, 1, 1], [0, 0, 1]):
        assert engine.run(np.array(feed, bool))[0].ravel().tolist() == (-np.flatnonzero(feed)).tolist()


def divided_model():
    """Two convolutions with f16 weights, around a node that LiteRT runs and Ulna's reader refuses."""
    x, y, z = (
        operand("f32", (1, 5, 5, 4)),
        result("f32", shape=(1, 5, 5, 4)),
        result("f32", shape=(1, 5, 5, 4)),
    )
    filters = [result("f32", shape=(4, 3, 3, 4)) for _ in range(2)]
    unpack = [Op("DEQUANTIZE", [constant(weights("f32", w.shape, 36).data, "float16")], [w]) for w in filters]
    refused = Op("ADD", [y, y], [z], table("AddOptions", fusedActivationFunction=4))
    return write(
        *unpack, convolution(x, y, filters[0]), refused, convolution(z, result("f32"), filters[1])
    ), x.feed


def test_a_node_that_ulna_refuses_stays_with_litert(capfd):
    model, feed = divided_model()
    engine = delegated(model, TALKATIVE)
    assert (kept_by_litert(capfd), partitions(engine)) == (["ADD"], 2)
    assert_agrees(engine.run(feed)[0], LiteRT(model).run(feed)[0], FP32)
    with pytest.raises((RuntimeError, ValueError), match=r"(?s)forbids.*node 3 \(ADD\).*TANH"):
        delegated(model, WHOLE)


def with_young_option(name, is_set, version):
    """An operator whose options have gained a field since TensorFlow Lite 2.3, and its input."""
    x = operand("f32", (2, 4, 4, 2))
    if name == "STRIDED_SLICE":
        operands = [x, ints([0, 1, 1, 0]), ints([2, 3, 2, 2]), ints([1, 1, 1, 1])]
        options = table("StridedSliceOptions", offset=is_set)
    elif name == "TRANSPOSE_CONV":
        operands = [ints([2, 4, 4, 3]), weights("f32", (3, 3, 3, 2), 18), x]
        options = table("TransposeConvOptions", strideW=1, strideH=1, fusedActivationFunction=int(is_set))
    else:
        operands = [x, ints([[1, 0], [3, 2]])]
        options = table("GatherOptions", axis=1, batchDims=int(is_set))
    return write(Op(name, operands, [result("f32")], options, version=version)), x.feed


OLD_PYTHON = ROOT / ".venv-old-litert/bin/python"
ON_OLD_RUNTIME = """
import json, sys, numpy
from tflite_runtime.interpreter import Interpreter, load_delegate
delegate = load_delegate(sys.argv[1], {"disable-tflite-runtime-fallback": "true"})
interpreter = Interpreter("model.tflite", experimental_delegates=[delegate])
interpreter.allocate_tensors()
interpreter.set_tensor(interpreter.get_input_details()[0]["index"], numpy.load("x.npy"))
interpreter.invoke()
print(json.dumps(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).tolist()))
"""


@pytest.mark.skipif(
    not any(ROOT.glob(".venv-old-litert/lib/*/site-packages/tflite_runtime")),
    reason="scripts/test installs tflite-runtime, if it can get Python 3.9",
)
@pytest.mark.parametrize(
    ("name", "is_set", "version"),
    [("STRIDED_SLICE", False, 1), ("TRANSPOSE_CONV", False, 1), ("GATHER", False, 1), ("GATHER", True, 5)],
)
def test_an_old_runtime_s_shorter_structs(tmp_path, name, is_set, version):
    model, feed = with_young_option(name, is_set, version)
    (tmp_path / "model.tflite").write_bytes(model)
    np.save(tmp_path / "x.npy", feed)
    # glibc then fills all that malloc gives with ones, which would read as options that are set.
    heap = {"MALLOC_PERTURB_": "254", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    done = call(OLD_PYTHON, "-I", "-c", ON_OLD_RUNTIME, ulna.delegate_path(), cwd=tmp_path, env=heap)
    assert_agrees(np.float32(json.loads(done.stdout)), LiteRT(model).run(feed)[0], FP32)


@pytest.mark.parametrize("is_understated", [False, True])
@pytest.mark.parametrize(("name", "version"), [("STRIDED_SLICE", 8), ("TRANSPOSE_CONV", 4), ("GATHER", 5)])
def test_young_options_count_as_they_do_for_litert(name, version, is_understated):
    model, feed = with_young_option(name, True, 1 if is_understated else version)
    assert_agrees(delegated(model, WHOLE).run(feed)[0], LiteRT(model).run(feed)[0], FP32)


def test_an_unknown_custom_operator_is_litert_s_to_report():
    with pytest.raises(RuntimeError, match="unresolved custom op: Mystery"):
        delegated(write(Op("Mystery", [operand("f32", (2,))], [result("f32")])))


def test_one_delegate_serves_interpreters_on_several_threads():
    delegate = load_delegate(ulna.delegate_path(), WHOLE)

    def run(case):
        model, feed = case
        return LiteRT(model, experimental_delegates=[delegate]).run(feed)[0], LiteRT(model).run(feed)[0]

    with ThreadPoolExecutor(4) as pool:
        for actual, expected in pool.map(run, [small_model() for _ in range(16)]):
            assert_agrees(actual, expected, FP32)


@pytest.mark.parametrize(
    ("backends", "expected"),
    [
        (None, "cpu"),
        ("CpuAcc", "cpu"),
        (" cpuREF , CpuAcc,", "reference"),
        ("EthosNAcc, CpuRef", "reference"),
    ],
)
def test_backends_by_arm_nn_s_names(capfd, backends, expected):
    model, feed = small_model()
    results = {name: ulna.load(model, backends=[name]).run(feed)[0] for name in ("cpu", "reference")}
    assert not np.array_equal(*results.values())
    np.testing.assert_array_equal(
        delegated(model, backends and {"backends": backends}).run(feed)[0], results[expected]
    )
    assert ("ethosnacc is left out" in capfd.readouterr().err) == ("Ethos" in str(backends))


def test_values_may_have_spaces_and_either_case(capfd):
    model, feed = small_model()
    options = {
        "Number-Of-Threads ": " 2",
        "disable-tflite-runtime-fallback": True,
        "logging-severity": " INFO ",
    }
    assert_agrees(delegated(model, options).run(feed)[0], LiteRT(model).run(feed)[0], FP32)
    assert "took 1 of" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "CpuAcc"}, "no option 'backend'"),
        ({"backends": "EthosNAcc"}, "no backend 'ethosnacc'"),
        ({"backends": " "}, "a list with a backend"),
        ({"number-of-threads": "2.5"}, "from 0 to 64"),
        ({"number-of-threads": 65}, "from 0 to 64"),
        ({"gpu-tuning-level": 4}, "from 0 to 3"),
        ({"reduce-fp32-to-fp16": "maybe"}, "true or false"),
        ({"reduce-fp32-to-fp16": True, "reduce-fp32-to-bf16": True}, "chosen already"),
        ({"logging-severity": "loud"}, "trace, debug"),
    ],
)
def test_bad_options_are_errors(options, message):
    with pytest.raises(ValueError, match=message):
        load_delegate(ulna.delegate_path(), options)


@pytest.mark.parametrize(
    ("key", "value", "advice"),
    [
        ("save-cached-network", True, "ULNA_CACHE"),
        ("enable-fast-math", True, "fastest kernels"),
    ],
)
def test_an_option_without_effect_is_reported(capfd, key, value, advice):
    load_delegate(ulna.delegate_path(), {key: value})
    assert re.search(f"warning: option {key} has no effect: .*{advice}", capfd.readouterr().err)


def test_a_gpu_that_is_missing_is_reported(tmp_path):
    """In a process of its own, since OpenCL looks for drivers once."""
    script = (
        "from test_delegate import delegated, small_model\n"
        "delegated(small_model()[0], {'backends': 'GpuAcc, CpuAcc', 'gpu-tuning-level': 3})"
    )
    environment = os.environ | {"OCL_ICD_VENDORS": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True
    )
    assert re.search("backend gpuacc is left out: .*OpenCL", done.stderr)
    assert "OpenCL options have no effect" in done.stderr


def test_it_is_quiet_by_default(capfd):
    delegated(divided_model()[0])
    assert "Ulna" not in capfd.readouterr().err


def test_the_library_exports_only_litert_s_two_functions():
    symbols = subprocess.run(
        ["nm", "-D", "--defined-only", ulna.delegate_path()], capture_output=True, text=True, check=True
    )
    assert re.findall(r" T (\S+)", symbols.stdout) == [
        "tflite_plugin_create_delegate",
        "tflite_plugin_destroy_delegate",
    ]
    assert "4ulna" not in symbols.stdout


def test_arm_nn_s_cpp_calls(capfd, tmp_path):
    source, library = ROOT / "tests/compat/delegate_user.cc", tmp_path / "user.so"
    folders = ("compat/delegate/include", "compat/armnn/include", "src/formats/armnn/api")
    flags = ["-std=c++17", "-shared", "-fPIC", *(f"-I{ROOT / folder}" for folder in folders)]
    subprocess.run(["c++", *flags, source, ulna.delegate_path(), "-o", library], check=True)
    ctypes.CDLL(ulna.delegate_path())
    user = ctypes.CDLL(library)
    user.create.restype = ctypes.c_void_p
    assert user.create(65) is None
    assert "numberofthreads is '65'" in capfd.readouterr().err

    pointer = user.create(2)
    warnings = capfd.readouterr().err
    assert "FastMathEnabled has no effect" in warnings and "SveEnabled has no effect" in warnings
    model, feed = small_model()
    engine = LiteRT(
        model, experimental_delegates=[SimpleNamespace(_get_native_delegate_pointer=lambda: pointer)]
    )
    np.testing.assert_array_equal(engine.run(feed)[0], ulna.load(model, backends=["reference"]).run(feed)[0])
    del engine
    user.destroy(ctypes.c_void_p(pointer))
