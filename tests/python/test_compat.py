"""`ulna.compat`: how it takes the engines' place, and what it refuses. test_same_calls.py has the rest."""

import gc
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest
from same_calls import litert_cases

import ulna
from conftest import ROOT
from onnx_cases import build, floats
from tflite_cases import LiteRT, assert_agrees
from tflite_writer import Op, Subgraph, Tensor, constant, given, model_of, pack, table
from ulna.compat._litert.delegates import load_delegate
from ulna.compat._litert.interpreter import Interpreter, InterpreterWithCustomOps

WHICH = """
import importlib.metadata, sys

def which():
    import ai_edge_litert.interpreter, onnxruntime, tflite_runtime.interpreter
    for module in (onnxruntime, ai_edge_litert, tflite_runtime):
        assert module.__version__ == importlib.metadata.version(module.__name__.replace("_", "-"))
    classes = [module.interpreter.Interpreter for module in (ai_edge_litert, tflite_runtime)]
    classes.append(onnxruntime.InferenceSession)
    return {kind.__module__.partition(".")[0] for kind in classes}
"""


@pytest.fixture
def models(tmp_path, monkeypatch):
    litert_cases.write_models(tmp_path)
    monkeypatch.chdir(tmp_path)


def compat(*arguments, path=(), **options):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "build/release/python"), *path])}
    environment |= options.pop("env", {})
    command = [sys.executable, "-m", "ulna.compat", *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False, **options)


def test_importing_ulna_shadows_nothing(python):
    program = "import ulna.compat, onnxruntime; print(onnxruntime.InferenceSession.__module__)"
    assert python("-c", program).startswith("onnxruntime.")


def test_install_reaches_child_processes(python, tmp_path):
    (tmp_path / "probe.py").write_text(WHICH)
    (tmp_path / "app.py").write_text("""
import multiprocessing, subprocess, sys, probe, ulna
if __name__ == "__main__":
    ulna.compat.install()
    ulna.compat.install()
    print(probe.which(), sum("stand_ins" in entry for entry in sys.path), flush=True)
    subprocess.run([sys.executable, "-c", "import probe; print(probe.which())"], check=True)
    for method in ("spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply(probe.which))
""")
    assert python("app.py", cwd=tmp_path).splitlines() == ["{'ulna'} 1", *["{'ulna'}"] * 3]


def test_install_replaces_an_engine_that_was_imported(python):
    program = f"""{WHICH}
import onnxruntime, pytest, ulna
with pytest.warns(UserWarning, match="onnxruntime was imported before"):
    ulna.compat.install()
print(which())"""
    assert python("-c", program) == "{'ulna'}\n"


@pytest.mark.parametrize("how", [["app/main.py"], ["-u", "app/main.py"], ["-m", "app.main"]])
def test_a_program_sees_what_python_would_give_it(tmp_path, how):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/main.py").write_text(
        "import sys; print(__name__, sys.argv, sys.path[0], input()); sys.exit(7)"
    )
    arguments = [*how, "--help", "-m", "a b"]
    options = {"cwd": tmp_path, "input": "typed"}
    plain = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, check=False, **options
    )
    done = compat(*arguments, **options)
    assert (done.returncode, done.stdout, done.stderr) == (7, plain.stdout, "")


def test_an_installed_command_is_found_and_a_missing_program_is_named(tmp_path):
    command = tmp_path / "recognize"
    command.write_text(f"#!{sys.executable}{WHICH}print(which(), sys.argv[1:])")
    command.chmod(0o755)
    assert compat("recognize", "x", env={"PATH": str(tmp_path)}).stdout == "{'ulna'} ['x']\n"
    for arguments, message in ((["absent.py"], "absent.py"), ([], "usage")):
        done = compat(*arguments)
        assert done.returncode == 2 and message in done.stderr


def test_nothing_is_written_to_disk(tmp_path, monkeypatch):
    onnx.save(build("y = MatMul(x, w)", {"x": floats(8, 512)}, {"w": floats(512, 512)}), tmp_path / "m.onnx")
    monkeypatch.delenv("ULNA_CACHE")
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    program = "import onnxruntime; onnxruntime.InferenceSession('m.onnx')"
    assert compat("-c", program, cwd=tmp_path, env=home).returncode == 0
    assert os.listdir(tmp_path) == ["m.onnx"]
    compat("-c", program, cwd=tmp_path, env=home | {"ULNA_CACHE": str(tmp_path / "cache")})
    assert os.listdir(tmp_path / "cache")


def test_the_real_packages_tools_stay_importable():
    done = compat("-c", "import ai_edge_litert.schema_py_generated, onnxruntime.quantization")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("method", "arguments", "named"),
    [
        ("add_session_config_entry", ("session.set_denormal_as_zero", "1"), "session.set_denormal_as_zero"),
        ("add_session_config_entry", ("optimization.enable_gelu_approximation", "1"), "gelu_approximation"),
        ("register_custom_ops_library", ("libops.so",), "register_custom_ops_library: libops.so"),
        ("add_initializer", ("w", None), "add_initializer"),
        ("add_external_initializers", (["w"], [None]), "add_external_initializers"),
    ],
)
def test_a_setting_that_would_change_results_is_refused_by_name(method, arguments, named):
    with pytest.raises(ulna.Error, match=named):
        getattr(ulna.SessionOptions(), method)(*arguments)


def test_a_seed_is_refused_only_for_a_model_that_draws_numbers(tmp_path):
    for name in ("Relu", "RandomNormalLike"):
        onnx.save(build(f"y = {name}(x)", {"x": floats(2)}), tmp_path / name)
    program = """import onnxruntime as ort
ort.set_seed(1)
print(ort.InferenceSession("Relu").get_providers())
ort.InferenceSession("RandomNormalLike")"""
    done = compat("-c", program, cwd=tmp_path)
    assert "CPU" in done.stdout and "cannot honour set_seed" in done.stderr


def test_a_trace_is_written_when_its_session_ends_and_options_survive_pickling(tmp_path):
    options = ulna.SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "trace"))
    options.add_free_dimension_override_by_name("d0", 2)
    x = floats(2, 3)
    model = build("y = Neg(x)", {"x": x})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "d0"
    session = ulna.InferenceSession(model.SerializeToString(), options)
    session.run(None, {"x": x})
    assert pickle.loads(pickle.dumps(session)).get_inputs()[0].shape == [2, 3]
    del session
    gc.collect()
    (trace,) = tmp_path.iterdir()
    assert "model_run" in [event["name"] for event in json.loads(trace.read_text())]


@pytest.mark.parametrize(
    "library", ["/usr/lib/libarmnnDelegate.so.29", "libarmnnDelegate.so", ulna.delegate_path()]
)
def test_arm_nn_s_delegate_selects_backends(models, library):
    x = litert_cases.ramp(1, 6, 6, 2)
    delegate = load_delegate(library, {"backends": "CpuRef,CpuAcc", "number-of-threads": 2})
    interpreter = Interpreter("conv.tflite", experimental_delegates=[delegate])
    interpreter.allocate_tensors()
    assert_agrees(litert_cases.run(interpreter, x)[0], LiteRT("conv.tflite").run(x)[0], 1e-4)
    assert {step["backend"] for step in ulna._native.plan(interpreter._main._session, x)["steps"]} == {
        "reference"
    }


def test_other_delegates_and_custom_operators_are_refused_by_name(models):
    for caught in (ValueError, OSError):
        with pytest.raises(caught, match=r"libedgetpu\.so\.1"):
            load_delegate("libedgetpu.so.1")
    with pytest.raises(ValueError, match="no option 'colour'"):
        load_delegate("libarmnnDelegate.so", {"colour": "red"})
    with pytest.raises(ValueError, match="custom_op_registerers"):
        InterpreterWithCustomOps(["register"], model_path="conv.tflite")


def test_tensors_that_ulna_does_not_keep_are_refused(models):
    interpreter = Interpreter("conv.tflite")
    interpreter.allocate_tensors()
    with pytest.raises(ValueError, match="experimental_preserve_all_tensors"):
        interpreter.get_tensor(3)
    with pytest.raises(ValueError, match="not an input"):
        interpreter.set_tensor(2, np.zeros(3, np.float32))


def test_signatures_that_would_share_a_changing_variable_are_refused():
    def handle():
        return Op("VAR_HANDLE", [], [Tensor("resource")], table("VarHandleOptions", sharedName="v"))

    def start():
        return Op("CALL_ONCE", [], [], table("CallOnceOptions", initSubgraphIndex=2))

    x, handles = given(np.ones(2, np.float32)), [handle() for _ in range(3)]
    model = model_of(
        Subgraph([start(), handles[0], Op("ASSIGN_VARIABLE", [*handles[0].outputs, x], [])], outputs=[x]),
        Subgraph([start(), handles[1], Op("READ_VARIABLE", handles[1].outputs, [Tensor("float32", (2,))])]),
        Subgraph([handles[2], Op("ASSIGN_VARIABLE", [*handles[2].outputs, constant([3, 4], "float32")], [])]),
    )
    output = table("TensorMap", name="v", tensorIndex=1)
    model.signatureDefs = [table("SignatureDef", signatureKey="get", subgraphIndex=1, outputs=[output])]
    interpreter = Interpreter(model_content=pack(model))
    get = interpreter.get_signature_runner()
    assert get()["v"].tolist() == [3, 4]
    interpreter.allocate_tensors()
    interpreter.invoke()
    with pytest.raises(RuntimeError, match="cannot share variables"):
        get()


def test_real_models_are_described_as_litert_does(test_data):
    from ai_edge_litert.interpreter import Interpreter as Real
    from test_same_calls import assert_same

    for path in sorted((test_data / "models").glob("*.tflite")):
        ours, theirs = Interpreter(path), Real(path)
        assert_same(ours.get_tensor_details(), theirs.get_tensor_details())
        assert_same(ours.get_signature_list(), theirs.get_signature_list())
        ours.allocate_tensors()
        if path.stem != "selfie_segmentation_fp16":
            theirs.allocate_tensors()
            assert_same(litert_cases.ports(ours), litert_cases.ports(theirs))


def test_a_session_resizes_a_tflite_model_and_says_so(models):
    session, x = ulna.load("conv.tflite"), litert_cases.ramp(2, 9, 4, 2)
    expected = LiteRT("conv.tflite").run(x)[0]
    with pytest.warns(UserWarning, match=r"resized from \[\(1, 6, 6, 2\)\] to \[\(2, 9, 4, 2\)\]") as warned:
        for outputs in (session.run(x), session.run({"image": x}), session.run_async(x).result()):
            assert_agrees(outputs[0], expected, 1e-4)
    assert len(warned) == 1 and session.check(x).passed


@pytest.mark.parametrize(
    ("name", "shape"), [("conv", (1, 2, 6, 6)), ("conv", (6, 6, 2)), ("rnn", (2, 2)), ("signatures", (3,))]
)
def test_a_session_refuses_other_channels_ranks_and_models_with_state(models, name, shape):
    session = ulna.load(f"{name}.tflite")
    with pytest.raises(ulna.Error, match="must have shape"):
        session.run(*[litert_cases.ramp(*shape)] * len(session.inputs))
