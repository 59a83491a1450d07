"""Third-party applications give their real engines' results under ulna.compat."""

import subprocess

import numpy as np
import pytest

import ulna
from bench.applications.race import DOWNLOADS, PYTHON, started
from bench.catalogue import KOKORO_PHASE
from bench.halves import halves
from bench.oracle import Oracle
from bench.precision import Numbers

pytestmark = pytest.mark.full


def results(name):
    with started(name, on_ulna=True) as ours, started(name, on_ulna=False) as theirs:
        return ours.results, theirs.results


def test_the_real_engines_are_not_installed():
    names = "onnxruntime", "tflite_runtime", "ai_edge_litert", "tensorflow"
    program = f"import importlib.util; print(any(map(importlib.util.find_spec, {names})))"
    assert subprocess.check_output([PYTHON, "-c", program], text=True) == "False\n"


def test_rapidocr():
    ours, theirs = results("rapidocr")
    assert ours["texts"] == theirs["texts"] and ours["texts"][1] == "Invoice 2041 is due on 15 March"
    np.testing.assert_array_equal(ours["boxes"], theirs["boxes"])
    np.testing.assert_allclose(ours["scores"], theirs["scores"], atol=1e-4)


def test_fastembed():
    ours, theirs = (side["embeddings"] for side in results("fastembed"))
    np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())


def test_piper():
    ours, theirs = (side["audio"] for side in results("piper"))
    assert ours.shape == theirs.shape and theirs.std() > 0.01
    assert np.linalg.norm(ours - theirs) < 1e-3 * np.linalg.norm(theirs)


def test_kokoro(tmp_path):
    """The model takes a phase that rounding flips, so even ONNX Runtime's levels of optimization give waves
    that are 40% apart. So the application's own inputs are compared on each side of that step."""
    ours, theirs = results("kokoro")
    assert ours["audio"].shape == theirs["audio"].shape
    model = DOWNLOADS / "onnx-community/Kokoro-82M-v1.0-ONNX/onnx/model.onnx"
    np.testing.assert_array_equal(ours["audio"], ulna.load(model).run(*theirs["inputs"])[0].ravel())
    for half, inputs in halves(model, theirs["inputs"], KOKORO_PHASE, tmp_path):
        assert not Oracle.of(half, inputs, Numbers.FLOAT).disagreement(ulna.load(half).run(*inputs))


@pytest.mark.parametrize("ending", ["onnx", "tflite"])
def test_openwakeword(ending):
    ours, theirs = results(f"openwakeword_{ending}")
    assert (
        ours.keys() == theirs.keys() and theirs["hey_jarvis_v0.1"].max() > 0.5 and theirs["voice"].max() > 0.5
    )
    for name, scores in theirs.items():
        np.testing.assert_allclose(ours[name], scores, atol=1e-4)
