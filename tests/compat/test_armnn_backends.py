"""Dynamic backends: the example, built against the installed headers alone, and ones that are refused."""

import re
import shutil

import numpy as np
import pytest

import ulna
from programs import BUILD, ROOT, call, pkg_config
from tflite_cases import FP32, LiteRT, assert_agrees, delegated, frozen, operand, result
from tflite_writer import Op, Subgraph, model_of, pack, write
from ulna.compat._litert.interpreter import Interpreter

EXECUTE = BUILD / "bin/ExecuteNetwork"
SHAPE = (2, 6)


@pytest.fixture(scope="module")
def folder(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("Backends")
    call(
        "cmake", "-GNinja", "-B", folder, ROOT / "examples/armnn_backend", f"-DCMAKE_PREFIX_PATH={installed}"
    )
    call("cmake", "--build", folder)
    tiny = ROOT / "examples/plugin/tiny.c"
    call("cc", "-shared", "-fPIC", f"-I{installed}/include", tiny, "-o", folder / "libtiny.so")
    return folder


@pytest.fixture
def model(tmp_path):
    """The toy compiles the first sum and product, runs the ReLU, and takes the last sum after Ulna's tanh."""
    x = operand("f32", SHAPE)
    a, b, c, d, y = (result("f32", shape=SHAPE) for _ in range(5))
    path = tmp_path / "model.tflite"
    path.write_bytes(
        write(
            Op("ADD", [x, frozen(operand("f32", SHAPE))], [a]),
            Op("MUL", [a, x], [b]),
            Op("RELU", [b], [c]),
            Op("TANH", [c], [d]),
            Op("ADD", [d, a], [y]),
        )
    )
    np.save(tmp_path / "x.npy", x.feed)
    return path, x.feed, LiteRT(path.read_bytes()).run(x.feed)[0]


def execute(model, folder, backend, *flags):
    path, _, wanted = model
    y = path.with_name("y.npy")
    flags += ("-d", path.with_name("x.npy"), "-w", y, "-e")
    done = call(EXECUTE, "-m", path, "-b", folder, "-c", backend, "-c", "CpuAcc", *flags)
    assert_agrees(np.load(y), wanted, FP32)
    assert done.stderr == ""
    return re.findall(r"(\w+)Workload_Execute", done.stdout)


def test_a_model_is_split_between_the_example_and_cpuacc(model, folder):
    assert execute(model, folder, "Toy", "-v") == ["Toy", "Neon", "Toy"]
    drawing = model[0].with_suffix(".dot").read_text()
    on_the_toy = re.findall(r'label="(\w+)[^"]*BackendID: Toy', drawing)
    assert sorted(on_the_toy) == ["Activation", "PreCompiled", "PreCompiled"]


def test_ulnas_own_plug_ins_load_from_the_folder_too(model, folder):
    assert "tiny" in execute(model, folder, "tiny")


@pytest.mark.parametrize(("backend", "first_left"), [("Toy", "Activation"), ("tiny", "MUL")])
def test_the_delegate_loads_them(model, folder, capfd, backend, first_left):
    path, x, wanted = model
    options = {"backends": backend, "dynamic-backends-path": str(folder)}
    assert_agrees(delegated(path, options).run(x)[0], wanted, FP32)
    assert re.findall(r"\((\w+)\) on, nodes fall back", capfd.readouterr().err) == [first_left]


def test_only_the_named_folder_is_searched(model, folder, tmp_path):
    shutil.copytree(folder, tmp_path / "inner")
    done = call(EXECUTE, "-m", model[0], "-b", tmp_path, "-c", "Toy", status=1, cwd=folder)
    assert "none of the preferred backends is available" in done.stderr


def test_a_library_for_the_real_arm_nn_is_refused_before_it_runs(model, tmp_path):
    source = "#include <stdlib.h>\n__attribute__((constructor)) void BackendFactory(void) { exit(9); }"
    call("cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "Arm_Old_backend.so", input=source)
    (tmp_path / "Arm_Cut_backend.so").write_bytes((tmp_path / "Arm_Old_backend.so").read_bytes()[:500])
    errors = call(EXECUTE, "-m", model[0], "-b", tmp_path, "-c", "Old", status=1).stderr
    assert re.search("Arm_Old_backend.so is not loaded: it was built against Arm NN.*recompile it", errors)
    assert "Arm_Cut_backend.so is not loaded: it is not a whole shared library" in errors


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("IRuntime", "IgnoreUnused<int>, armnn::NeonDetected, armnn::ConfigureLogging"),
        ("ArmNN", "GetILayerSupportByBackendId"),
        ("Types", "BackendId()"),
    ],
)
def test_a_header_brings_in_what_its_namesake_does(installed, header, names):
    source = f"#include <armnn/{header}.hpp>\nvoid use(...);\nvoid f() {{ use(armnn::{names}); }}"
    flags = pkg_config(installed, "--cflags", "ulna-armnn")
    call("c++", "-std=c++17", "-fsyntax-only", *flags, "-xc++", "-", input=source)


def test_a_constant_that_is_listed_as_an_input_is_not_required():
    x, c = operand("f32", SHAPE), frozen(operand("f32", SHAPE))
    y = result("f32")
    content = pack(model_of(Subgraph([Op("SUB", [c, x], [y])], [c, x], [y])))
    session = ulna.load(content)
    assert len(session.inputs) == 1
    assert_agrees(session.run(x.feed)[0], c.data - x.feed, FP32)
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[1]["index"], x.feed)
    interpreter.invoke()
    assert_agrees(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]), c.data - x.feed, FP32)
