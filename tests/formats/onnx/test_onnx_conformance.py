"""ONNX's own node tests, through `ulna run`."""

import os
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, numpy_helper

import ulna
from cpu_fallbacks import assert_listed
from kept_cases import keep_case
from onnx_cases import fallbacks

HERE = Path(__file__).resolve().parent
COMMAND = HERE.parents[2] / "build/release/bin/ulna"
PLAIN_TYPES = {
    TensorProto.DataType.Value(name)
    for name in ["BOOL", "FLOAT16", "FLOAT", "DOUBLE"]
    + [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
}


@pytest.fixture(scope="module")
def cases(test_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("node-tests")
    with tarfile.open(test_data / "onnx-node-tests.tar.xz") as archive:
        archive.extractall(folder)
    return sorted((folder / "node").iterdir())


def is_judged(case):
    """True if the case is deterministic, and its inputs and outputs are plain tensors."""
    graph = onnx.load(case / "model.onnx").graph
    drops = "training_dropout" in case.name and "zero_ratio" not in case.name
    plain = all(port.type.tensor_type.elem_type in PLAIN_TYPES for port in [*graph.input, *graph.output])
    return plain and not drops and "bernoulli" not in case.name


def tensors(case, kind):
    paths = sorted(case.glob(f"test_data_set_0/{kind}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def agrees(got, wanted):
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return False
    if wanted.dtype.kind != "f":
        return np.array_equal(got, wanted)
    relative, absolute = (4e-3, 2e-3) if wanted.dtype == np.float16 else (1e-3, 1e-5)
    largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
    return np.allclose(got.astype(float), wanted.astype(float), relative, absolute * largest, equal_nan=True)


def verdict(case, backend):
    """Whether the case passes, differs or is refused; or else what happened."""
    files = []
    for index, array in enumerate(tensors(case, "input")):
        files.append(case / f"input_{index}.npy")
        np.save(files[-1], array)
    results = case / backend
    command = [COMMAND, "run", case / "model.onnx", *files, "--backend", backend, "--output-dir", results]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        refused = done.returncode == 1 and "support" in done.stderr
        return "refused" if refused else f"status {done.returncode}: {done.stderr}"
    for index, wanted in enumerate(tensors(case, "output")):
        if not agrees(np.load(results / f"output_{index}.npy"), wanted):
            return "differs"
    return "passes"


def listed_misses():
    lines = (HERE / "conformance_misses.txt").read_text().splitlines()
    return dict(line.split() for line in lines if not line.startswith("#"))


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_only_the_listed_cases_miss(cases, backend):
    judged = [case for case in cases if is_judged(case)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = pool.map(lambda case: (case.name, verdict(case, backend)), judged)
        misses = {name: result for name, result in verdicts if result != "passes"}
    assert misses == listed_misses()
    assert len(judged) - len(misses) >= 1300


def test_the_other_cases_load_or_are_refused_in_words(cases):
    for case in cases:
        if not is_judged(case):
            done = subprocess.run([COMMAND, "inspect", case / "model.onnx"], capture_output=True, check=False)
            assert done.returncode == 0 or (done.returncode == 1 and b"support" in done.stderr), done.stderr


def test_onnx_runtime_disputes_the_answers_that_differ(cases):
    for case in cases:
        if listed_misses().get(case.name) == "differs":
            session = onnxruntime.InferenceSession(case / "model.onnx")
            names = [port.name for port in session.get_inputs()]
            theirs = session.run(None, dict(zip(names, tensors(case, "input"), strict=True)))
            assert not all(map(agrees, theirs, tensors(case, "output"))), case.name


def takes_fp32(node):
    return "tensor(float)" in onnx.defs.get_schema(node.op_type).inputs[0].types


def test_only_the_listed_operators_fall_back(cases):
    """Judges cases of one node, in fp32 if it takes that, with all inputs but the first constant."""
    fell_back, misses = set(), listed_misses()
    for case in cases:
        model = onnx.load(case / "model.onnx")
        if len(model.graph.node) > 1 or case.name in misses or not is_judged(case):
            continue
        inputs = tensors(case, "input")
        for port, array in zip(model.graph.input[1:], inputs[1:], strict=True):
            model.graph.initializer.append(numpy_helper.from_array(array, port.name))
        keep_case("ONNX", model.SerializeToString(), inputs[:1])
        if not inputs or inputs[0].dtype == np.float32 or not takes_fp32(model.graph.node[0]):
            fell_back |= fallbacks(ulna.load(model.SerializeToString()), inputs[:1])
    assert_listed("onnx", fell_back)
