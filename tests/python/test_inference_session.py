"""One application, run with `onnxruntime` and with `ulna` under the same name. And pickling."""

import pickle

import numpy as np
import onnx
import onnxruntime
import pytest

import ulna
from conftest import ROOT
from onnx_cases import assert_agrees, build, floats

MODEL = """
    <ir_version: 10, opset_import: ["": 21], producer_name: "maker", domain: "org.example",
     model_version: 300, doc_string: "About", metadata_props: ["names": "{0: 'é'}", "stride": "32"]>
    scorer (float[batch, 3] x, int64[?] ids, double bias) => (float[batch, 3] y, int64[n] twice, bool high)
    <double zero = {0}> {
        y = Softmax(x)
        twice = Add(ids, ids)
        high = Greater(bias, zero)
    }
"""
FEED = {"x": np.eye(2, 3, dtype=np.float32), "ids": np.arange(4), "bias": np.array(0.5)}


@pytest.fixture
def path(tmp_path):
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "scorer.onnx")
    return tmp_path / "scorer.onnx"


def application(ort, model):
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    ort.set_default_logger_severity(4)
    assert "CPUExecutionProvider" in ort.get_available_providers()
    session = ort.InferenceSession(model, sess_options=options, providers=[("CPUExecutionProvider", {})])
    session.disable_fallback()
    meta = session.get_modelmeta()
    facts = [(port.name, port.type, port.shape) for port in session.get_inputs() + session.get_outputs()]
    facts += [meta.producer_name, meta.domain, meta.version, meta.description, meta.graph_name]
    facts += [meta.custom_metadata_map, session.get_providers(), ort.get_device()]
    facts += [session.get_session_options().intra_op_num_threads, session.get_provider_options()]
    arrays = session.run(None, FEED) + session.run([], FEED, ort.RunOptions())
    arrays += session.run(output_names=["high", "y"], input_feed=FEED | {"x": [[1.0, 2.0, 3.0]]})
    return facts, arrays


@pytest.mark.parametrize("source", [str, lambda path: path, lambda path: path.read_bytes()])
def test_an_application_moves_by_changing_its_import(path, source):
    facts, arrays = application(ulna, source(path))
    their_facts, their_arrays = application(onnxruntime, source(path))
    assert facts == their_facts
    for got, wanted in zip(arrays, their_arrays, strict=True):
        assert_agrees(got, wanted)


@pytest.mark.parametrize("name", ["mnist_cntk", "ultraface_rfb_320", "yunet_n_dynamic", "magika_v3_3"])
def test_real_models_are_described_alike(test_data, name):
    ours, theirs = (ort.InferenceSession(test_data / f"models/{name}.onnx") for ort in (ulna, onnxruntime))
    for ports in ("get_inputs", "get_outputs"):
        for got, wanted in zip(getattr(ours, ports)(), getattr(theirs, ports)(), strict=True):
            assert (got.name, got.type, got.shape) == (wanted.name, wanted.type, wanted.shape)


def test_what_ulna_lacks_is_not_passed_over_in_silence(path):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider is not available"):
        session = ulna.InferenceSession(path, providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
    with pytest.warns(UserWarning, match="no keyword 'provider'"):
        ulna.InferenceSession(path, provider="CPUExecutionProvider")
    with pytest.raises(ulna.Error, match=r"inputs \['ids', 'bias'\] are missing"):
        session.run(None, {"x": FEED["x"]})
    with pytest.raises(ulna.Error, match="no output 'z'; the model gives 'y', 'twice', 'high'"):
        session.run(["z"], FEED)
    with pytest.raises(ulna.Error, match="abacus"):
        ulna.InferenceSession(path, backends=["abacus"])


def test_other_formats_are_refused(cli, tmp_path):
    tflite = ROOT / "examples/demo/shapes.tflite"
    cli("convert", tflite, tmp_path / "shapes.armnn")
    for model in (tflite, tmp_path / "shapes.armnn"):
        with pytest.raises(ulna.Error, match="takes ONNX models"):
            ulna.InferenceSession(model)


def test_pickles_open_in_another_process_that_lacks_the_file(python, path, tmp_path):
    sessions = (
        ulna.load(path, outputs="twice"),
        ulna.load(path.read_bytes()).clone(),
        ulna.InferenceSession(path),
    )
    (tmp_path / "sessions").write_bytes(pickle.dumps((*sessions, FEED)))
    path.unlink()
    program = """
import pickle
inner, clone, compatible, feed = pickle.load(open("sessions", "rb"))
print(*inner.run(feed), clone.run(feed)[1], *compatible.run(["twice"], feed), end=" ")
print(compatible.get_inputs()[0].shape)
"""
    assert python("-c", program, cwd=tmp_path) == "[0 2 4 6] [0 2 4 6] [0 2 4 6] ['batch', 3]\n"


def test_a_pickle_finds_weights_beside_the_model_from_another_folder(tmp_path, monkeypatch):
    x, w = floats(2, 64), floats(64, 64)
    monkeypatch.chdir(tmp_path)
    onnx.save(build("y = MatMul(x, w)", {"x": x}, {"w": w}), "m.onnx", save_as_external_data=True)
    pickled = pickle.dumps(ulna.load("m.onnx"))
    monkeypatch.chdir("/")
    assert_agrees(pickle.loads(pickled).run(x)[0], x @ w)
