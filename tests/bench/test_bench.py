"""The benchmark's bookkeeping. No test looks at how long anything takes."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from bench.measure import Entry, RowResult
from bench.operators import coverage
from bench.oracle import Oracle
from bench.precision import numbers_of
from bench.report import Summary, summaries
from conftest import ROOT
from tflite_cases import operand, result, weights
from tflite_writer import Op, write
from ulna import _native


def test_folder_of_models(tmp_path):
    shutil.copy(ROOT / "examples/demo/shapes.tflite", tmp_path)
    (tmp_path / "broken.tflite").write_bytes(b"not a model")
    command = [
        sys.executable,
        "-m",
        "bench",
        "--models",
        tmp_path,
        "--rounds=1",
        "--round-seconds=0",
        "--json",
    ]
    environment = os.environ | {"PYTHONPATH": f"{ROOT}/build/release/python:{ROOT}/tools/python"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 1, done.stderr
    broken, shapes = json.loads(done.stdout)["rows"]
    assert "broken.tflite" in broken["entries"][0]["failure"]
    ulna, *peers = shapes["entries"]
    assert [entry["engine"] for entry in peers] == ["LiteRT", "OpenVINO", "MNN"]
    assert not peers[-1]["failure"] and not peers[-1]["disagreement"]
    assert not ulna["failure"] and not ulna["disagreement"]
    assert ulna["ratio"] == min(peer["seconds"] for peer in peers if peer["seconds"]) / ulna["seconds"]


@pytest.mark.parametrize(
    ("output", "cause"), [([1, 2.5], "off by 0.5"), ([1, np.nan], "off by nan"), ([1], "shape")]
)
def test_disagreement_is_noticed(output, cause):
    oracle = Oracle([np.array([1.0, 2.0])], [0.1])
    assert not oracle.disagreement([np.array([1.05, 2.0])])
    assert cause in oracle.disagreement([np.array(output)])


def test_the_oracles_own_rounding_widens_the_bound():
    oracle = Oracle([np.array([1.001])], [1e-4], lambda: [np.array([1.0])])
    assert not oracle.disagreement([np.array([0.9985])])
    assert "off by" in oracle.disagreement([np.array([0.9975])])


def test_a_fault_shared_with_the_reference_does_not_pass_as_rounding():
    oracle = Oracle([np.array([2.0])], [1e-4], lambda: [np.array([1.0])])
    assert "off by 1" in oracle.disagreement([np.array([1.0])])


def test_summaries_cap_each_ratio_and_keep_small_models_apart():
    def row(name, quantized, peer_seconds, ratio):
        return RowResult(name, quantized, [Entry("Ulna", "", ratio=ratio), Entry("LiteRT", "", peer_seconds)])

    rows = [
        row("a", False, 1e-3, 4),
        row("b", False, 1e-3, 1),
        row("c", True, 1e-3, 128),
        row("d", True, 1e-5, 0.1),
    ]
    assert summaries(rows) == {
        "fp32": Summary(pytest.approx(2**0.5), 1.5, 1, "b"),
        "quantized": Summary(pytest.approx(2), 2, 128, "c"),
        "small": Summary(pytest.approx(0.1), 0.1, 0.1, "d"),
    }


@pytest.mark.parametrize(
    ("kind", "weight_kind", "numbers"),
    [
        ("f32", "f32", "FLOAT"),
        ("f32", "i8", "HYBRID"),
        ("i16", "i8", "SIXTEEN_BIT"),
        ("u8", "u8", "EIGHT_BIT"),
    ],
)
def test_numbers_are_told_from_the_file(tmp_path, kind, weight_kind, numbers):
    path = tmp_path / "layer.tflite"
    path.write_bytes(
        write(Op("FULLY_CONNECTED", [operand(kind, (1, 4)), weights(weight_kind, (2, 4), 4)], [result(kind)]))
    )
    assert numbers_of(path).name == numbers


def test_every_operator_that_does_work_has_a_case():
    for format_name in ("ONNX", "TFLite"):
        assert coverage.uncovered(format_name, _native.readable_operators()[format_name]) == []
