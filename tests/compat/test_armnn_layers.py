"""Arm NN's layers and files: against Debian's Arm NN 20.08, and what came later against NumPy."""

import math
import os
import subprocess
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import ulna
from kept_cases import keep_case
from programs import BUILD, ROOT, call
from ulna import _native

BIN = BUILD / "bin"
BACKENDS = ("CpuRef", "CpuAcc")


def run(program, backend, folder, *replayed):
    """Gives the cases that failed, each with its message."""
    folder.mkdir()
    tosa = metadata.distribution("tosa-tools").locate_file("tosa_tools/bin/tosa_reference_model")
    done = call(
        program, backend, folder, *replayed, env=os.environ | {"ULNA_TOSA_REFERENCE_MODEL": str(tosa)}
    )
    (folder / "warnings").write_text(done.stderr)
    return dict(line.split(": ", 1) for line in done.stdout.splitlines())


def arrays(folder, case, role):
    found = []
    while (path := folder / f"{case}.{role}{len(found)}.npy").exists():
        found.append(np.load(path))
    return found


def cases_in(folder):
    return sorted(path.name.removesuffix(".out0.npy") for path in folder.glob("*.out0.npy"))


def agrees(got, wanted):
    if got.dtype != wanted.dtype or got.size != wanted.size:
        return False
    error = np.abs(got.astype(np.float64).ravel() - wanted.ravel()).max()
    if wanted.dtype.kind == "f":
        return error <= (1e-4 if wanted.dtype == np.float32 else 2e-3) * np.abs(wanted).max()
    return error <= (0 if wanted.dtype in (np.int32, np.bool_) else 1)


def differing(real, outputs_of, cases):
    """The cases whose outputs are not the real library's. An Lstm's first output is scratch space."""
    return [
        f"{case}: output {i}"
        for case in cases
        for i, pair in enumerate(zip(outputs_of(case), arrays(real, case, "out"), strict=True))
        if not (case.startswith("Lstm") and i == 0) and not agrees(*pair)
    ]


@pytest.fixture(scope="module")
def real_program(tmp_path_factory):
    if not list(Path("/usr/lib").glob("*/armnn22/Arm_CpuRef_backend.so")):
        pytest.skip("Arm NN 20.08 is not installed: Debian 12's libarmnn-dev and libarmnn-cpuref-backend22")
    program = tmp_path_factory.mktemp("program") / "layers"
    call(
        "c++",
        "-std=c++17",
        "-w",
        ROOT / "compat/armnn/tests/layers.cpp",
        "-larmnn",
        "-larmnnSerializer",
        "-o",
        program,
    )
    return program


@pytest.fixture(scope="module")
def real(real_program):
    folder = real_program.parent / "real"
    assert run(real_program, "CpuRef", folder) == {}
    return folder


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ours") / "CpuRef"
    assert run(BIN / "armnn_layers", "CpuRef", folder) == {}
    return folder


def saved_intact(real):
    """Arm NN saves SoftReLu as Sigmoid, and 20.08 has no place for Softmax's axis."""
    return [case for case in cases_in(real) if not case.startswith(("Activation-SoftReLu", "Softmax_"))]


def run_file(folder, case, source=None):
    """Outputs by their names, since a file lists them in any order."""
    session = ulna.load(source or folder / f"{case}.armnn")
    inputs = {f"in{i}": array for i, array in enumerate(arrays(folder, case, "in"))}
    outputs = dict(zip((port.name for port in session.outputs), session.run(inputs), strict=True))
    return [outputs[name] for name in sorted(outputs)]


@pytest.mark.parametrize("backend", BACKENDS)
def test_one_program_gives_the_same_outputs_on_both_libraries(real, tmp_path, backend):
    assert run(BIN / "armnn_layers", backend, tmp_path / "ours") == {}
    assert cases_in(tmp_path / "ours") == cases_in(real)
    assert differing(real, lambda case: arrays(tmp_path / "ours", case, "out"), cases_in(real)) == []
    assert differing(real, lambda case: run_file(tmp_path / "ours", case), cases_in(real)) == []


@pytest.mark.full
@pytest.mark.parametrize(("backend", "most_fallbacks"), [("GpuAcc", 21), ("TosaRef", 152)])
def test_the_other_backends_give_those_outputs_too(real, tmp_path, backend, most_fallbacks):
    assert run(BIN / "armnn_layers", backend, tmp_path / "ours") == {}
    assert differing(real, lambda case: arrays(tmp_path / "ours", case, "out"), cases_in(real)) == []
    assert 0 < (tmp_path / "ours/warnings").read_text().count("nodes fall back to") <= most_fallbacks


def test_the_real_librarys_files_run_in_the_command(real, cli, tmp_path):
    def outputs_of(case):
        inputs = [f"{path.stem.split('.')[-1]}={path}" for path in real.glob(f"{case}.in*.npy")]
        cli("run", real / f"{case}.armnn", *inputs, "--output-dir", tmp_path / case)
        names = [port.name for port in ulna.load(real / f"{case}.armnn").outputs]
        return [np.load(tmp_path / case / f"output_{i}.npy") for i in np.argsort(names)]

    assert differing(real, outputs_of, saved_intact(real)) == []


def test_the_real_library_runs_our_files(real, real_program, tmp_path):
    run(BIN / "armnn_layers", "CpuRef", tmp_path / "ours")
    # 20.08 expects weights inside their layers, and misreads its own ElementwiseUnary, Fill and L2 pools.
    for pattern in (
        "Convolution2d*",
        "DepthwiseConvolution2d*",
        "FullyConnected*",
        "ElementwiseUnary*",
        "Fill*",
        "Pooling2d-[89]_*",
        "Pooling2d-1[01]_*",
    ):
        for path in (tmp_path / "ours").glob(pattern):
            path.unlink()
    assert run(real_program, "CpuRef", tmp_path / "replayed", tmp_path / "ours") == {}
    cases = sorted(set(cases_in(tmp_path / "replayed")) & set(saved_intact(real)))
    assert len(cases) > 400
    assert differing(real, lambda case: arrays(tmp_path / "replayed", case, "out"), cases) == []


def test_what_convert_saves_reloads_with_the_same_outputs(ours, tmp_path):
    refused = set()
    for case in cases_in(ours):
        command = [BIN / "ulna", "convert", ours / f"{case}.armnn", tmp_path / "again.armnn"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            assert differing(ours, lambda case: run_file(ours, case, tmp_path / "again.armnn"), [case]) == []
        else:
            refused.add(case.split("_")[0].split("-")[0])
            assert "Lstm): Arm NN has no layer for" in done.stderr
    assert refused == {"Lstm", "QLstm"}


def test_damaged_files_are_errors(ours):
    rng = np.random.default_rng(0)
    refused = 0
    for case in ("Splitter_Float32_NHWC", "DepthwiseConvolution2d_QAsymmU8_NCHW", "QLstm-full_Float32_NHWC"):
        content = (ours / f"{case}.armnn").read_bytes()
        for _ in range(400):
            damaged = bytearray(
                content[: rng.choice([len(content), rng.integers(8, len(content))], p=[0.9, 0.1])]
            )
            damaged[rng.integers(len(damaged))] ^= 1 << rng.integers(8)
            try:
                ulna.load(damaged, backends=["reference"])
            except ulna.Error:
                refused += 1
    assert 300 < refused < 1200


# ---- After 20.08


def windows(x, sizes, axes):
    return np.lib.stride_tricks.sliding_window_view(x, sizes, axes)


def convolution_3d(x, w):
    taps = windows(np.pad(x, [(0, 0), (1, 0), (0, 0), (0, 0), (0, 0)]), (3, 2, 3), (1, 2, 3))
    return np.einsum("ndhwiabc,abcio->ndhwo", taps[:, :, :, ::2, :, ::2], w)


def lstm_step(x, state, cell, tensors):
    i, f, c, o = (x @ w.T + state @ r.T + b for w, r, b in zip(*[iter(tensors)] * 3, strict=True))
    cell = cell / (1 + np.exp(-f)) + np.tanh(c) / (1 + np.exp(-i))
    return np.tanh(cell) / (1 + np.exp(-o)), cell


def sequence_lstm(x, state, cell, *tensors):
    history = []
    for step in x.swapaxes(0, 1):
        state, cell = lstm_step(step, state, cell, tensors)
        history.append(state)
    return state, cell, np.stack(history, 1)


def quantized_lstm(x, cell, state, *tensors):
    def real(stored):
        return stored / 128**2 if stored.dtype == np.int32 else stored / 128 - 1

    state, cell = lstm_step(real(x), real(state), cell / 2048, map(real, tensors))
    return np.round(cell * 2048).astype(np.int16), np.round(state * 128 + 128).astype(np.uint8)


def scattered(base, indices, updates):
    result = base.copy()
    for (index,), update in zip(indices, updates, strict=True):
        result[index] = base[index] + update
    return result


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2


NEWER = {
    "Activation": gelu,
    "BatchMatMul": lambda a, b: a.swapaxes(-1, -2) @ b.swapaxes(-1, -2),
    "BatchMatMul-adjoint": lambda a, b: np.linalg.inv(a) * np.linalg.det(a)[:, None, None] @ b,
    "BatchMatMul-trailing": lambda a, b: np.einsum("nijc,njkc->nikc", a, b),
    "BroadcastTo": lambda x: np.broadcast_to(x, (2, 6, 4)),
    "Cast": lambda x: x.astype(np.float32),
    "ChannelShuffle": lambda x: x[:, [0, 3, 1, 4, 2, 5]],
    "Concat": lambda low, right, left: np.block([[left, right], [low]]),
    "Convolution2d": lambda x, w, b: np.einsum("nhwiab,oabi->nhwo", windows(x, (3, 2), (1, 2)), w) + b,
    "Convolution3d": convolution_3d,
    "DepthwiseConvolution2d": lambda x, w: np.einsum(
        "nchwab,abc->nchw", windows(x.repeat(2, 1), (3, 2), (2, 3)), w[0]
    ),
    "ElementwiseBinary-Add": np.add,
    "ElementwiseBinary-Div": np.divide,
    "ElementwiseBinary-FloorDiv": np.floor_divide,
    "ElementwiseBinary-Maximum": np.maximum,
    "ElementwiseBinary-Minimum": np.minimum,
    "ElementwiseBinary-Mul": np.multiply,
    "ElementwiseBinary-Power": np.power,
    "ElementwiseBinary-SqDiff": lambda a, b: (a - b) ** 2,
    "ElementwiseBinary-Sub": np.subtract,
    "ElementwiseUnary-Ceil": np.ceil,
    "ElementwiseUnary-Log": np.log,
    "ElementwiseUnary-LogicalNot": np.logical_not,
    "ElementwiseUnary-Sin": np.sin,
    "Fused": lambda a, b, c, d: (a + b, (a + b) * c + d),
    "Gather": lambda x, indices: x[:, indices],
    "GatherNd": lambda x, indices: x[tuple(indices.T)],
    "LogicalBinary-And": np.logical_and,
    "LogicalBinary-Or": np.logical_or,
    "Pad-reflect": lambda x: np.pad(x, (2, 1), "reflect"),
    "Pad-symmetric": lambda x: np.pad(x, (2, 1), "symmetric"),
    "Pooling2d-global": lambda x: x.max((2, 3)),
    "Pooling3d": lambda x: x.reshape(2, 2, 2, 2, 3, 4, 2).max((2, 4, 6)),
    "QuantizedLstm": quantized_lstm,
    "Reduce-Max": lambda x: x.max((0, 2)),
    "Reduce-Mean": lambda x: x.mean((0, 2)),
    "Reduce-Min": lambda x: x.min((0, 2)),
    "Reduce-Prod": lambda x: x.prod((0, 2)),
    "Reduce-Sum": lambda x: x.sum((0, 2)),
    "ReverseV2": lambda x, axes: np.flip(x, tuple(axes)),
    "ScatterNd": lambda x, indices, updates: scattered(x, indices, -updates),
    "ScatterNd-shape": lambda shape, indices, updates: scattered(np.zeros(shape), indices, updates),
    "Shape": lambda x: np.int32(x.shape),
    "StridedSlice": lambda x: x[None, ..., 1:3],
    "Tile": lambda x: np.tile(x, (2, 1, 3)),
    "UnidirectionalSequenceLstm": sequence_lstm,
}
UNSAVED = ("BroadcastTo", "Fused")
SUFFIX = "_Float32_NHWC"


@pytest.fixture(scope="module", params=BACKENDS)
def newer(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("newer") / request.param
    failures = run(BIN / "armnn_newer_layers", request.param, folder)
    assert failures == {
        name + SUFFIX: f"layer {name}_{inputs} ({name}): a file cannot hold such a layer"
        for name, inputs in zip(UNSAVED, (1, 4), strict=True)
    }
    assert cases_in(folder) == sorted(name + SUFFIX for name in NEWER)
    return folder


@pytest.mark.parametrize("name", NEWER)
def test_newer_layers_follow_their_definitions(newer, name):
    case = name + SUFFIX
    wanted = NEWER[name](*arrays(newer, case, "in"), *arrays(newer, case, "const"))
    wanted = [
        a.astype(np.float32) if a.dtype.kind == "f" else a
        for a in (wanted if type(wanted) is tuple else [wanted])
    ]
    for outputs in [arrays(newer, case, "out"), *([] if name in UNSAVED else [run_file(newer, case)])]:
        assert all(agrees(*pair) for pair in zip(outputs, wanted, strict=True))


def test_every_layer_is_covered_and_its_fallbacks_are_listed(ours, newer):
    covered, fallbacks = set(), set()
    for folder in (ours, newer):
        for path in folder.glob("*.armnn"):
            layer = path.stem.split("_")[0].split("-")[0]
            covered.add(layer)
            inputs = {f"in{i}": array for i, array in enumerate(arrays(folder, path.stem, "in"))}
            keep_case("Arm NN", path.read_bytes(), [inputs])
            if any(step["fallback_reason"] for step in _native.plan(ulna.load(path), inputs)["steps"]):
                fallbacks.add(layer)
    assert covered | set(UNSAVED) == set(_native.readable_operators()["Arm NN"])
    assert sorted(fallbacks) == (ROOT / "tests/backends/cpu/armnn_cpu_fallbacks.txt").read_text().split()
