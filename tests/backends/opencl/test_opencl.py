"""The opencl backend from the command line, with drivers that are missing, broken or watchful."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tflite_cases import LiteRT, operand, result, weights
from tflite_writer import Op, Subgraph, constant, model_of, pack, schema, table

ROOT = Path(__file__).resolve().parents[3]
ON_OPENCL = ("--backend", "opencl")


@pytest.fixture(params=["int32", "int64"])
def classifier(request, tmp_path):
    """The arguments that run a layer and an arg-max, and the class that LiteRT gives."""
    scores, best = result("f32"), result(request.param)
    code = getattr(schema.TensorType, request.param.upper())
    subgraph = Subgraph(
        [
            Op(
                "FULLY_CONNECTED",
                [operand("f32", (1, 64)), weights("f32", (1000, 64), 64), None],
                [scores],
                table("FullyConnectedOptions"),
            ),
            Op("ARG_MAX", [scores, constant(1, "int32")], [best], table("ArgMaxOptions", outputType=code)),
        ]
    )
    (tmp_path / "model.tflite").write_bytes(pack(model_of(subgraph)))
    np.save(tmp_path / "x.npy", subgraph.feeds()[0])
    (expected,) = LiteRT(tmp_path / "model.tflite").run(*subgraph.feeds())
    return (tmp_path / "model.tflite", tmp_path / "x.npy", *ON_OPENCL), expected


def test_an_arg_max_gives_the_same_class(cli, classifier, tmp_path):
    arguments, expected = classifier
    cli("run", *arguments, "--strict", "--output-dir", tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), expected, strict=True)


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("OCL_ICD_VENDORS", "/nonexistent/", "install your GPU's OpenCL driver"),
        ("POCL_EXTRA_BUILD_FLAGS", "-Dget_local_id=undeclared -Dget_global_id=undeclared", "failed to build"),
    ],
)
def test_without_a_working_driver_the_model_falls_back(cli, classifier, tmp_path, variable, value, reason):
    arguments, expected = classifier
    environment = os.environ | {variable: value}
    assert reason in cli("run", *arguments, "--output-dir", tmp_path, env=environment).stderr
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), expected)
    assert reason in cli("run", *arguments, "--strict", env=environment, status=1).stderr


def test_a_second_process_compiles_and_tunes_nothing(cli, classifier, tmp_path):
    environment = os.environ | {"ULNA_CACHE": str(tmp_path / "cache")}
    first, second = (
        cli("run", *classifier[0], "--tune", "quick", "--verbose", env=environment).stderr for _ in range(2)
    )
    assert " takes " in first and " takes " not in second
    assert " 0 kernels compiled" in second and " 0 kernels compiled" not in first


def test_profile_has_the_devices_times_and_bench_stays_on_it(cli, classifier):
    steps = json.loads(cli("profile", *classifier[0], "--json").stdout)["steps"]
    assert {step["backend"] for step in steps} == {"opencl"}
    assert all(step["ms"] > 0 for step in steps)
    assert json.loads(cli("bench", *classifier[0], "--on-device", "--runs", 3, "--json").stdout)["runs"] == 3


def test_kernels_are_clean_under_oclgrind(cli, tmp_path):
    """It finds stray and unaligned accesses, races, and barriers that not all of a group reach."""
    families = (
        "volumes",
        "indices_and_norms",
        "lstm_with_everything",
        "half_layers",
        "near_ties",
        "masked_attention",
        "byte_attention",
        "byte_norm",
        "gru",
    )
    log = tmp_path / "findings"
    environment = os.environ | {
        "OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
        **{f"OCLGRIND_{check}": "1" for check in ("DATA_RACES", "UNIFORM_WRITES", "CHECK_API")},
        # It cannot interpret what LLVM makes of this word in an inlined function.
        "OCLGRIND_BUILD_OPTIONS": "-Drestrict=",
        "OCLGRIND_LOG": str(log),
    }
    assert "opencl:0 Oclgrind" in cli("devices", env=environment).stdout
    names = ":".join(f"Differential/OpenCl.*/{family}" for family in families)
    command = [ROOT / "build/release/bin/ulna_tests", f"--gtest_filter={names}"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert f"[  PASSED  ] {len(families)} tests" in done.stdout, done.stdout
    assert log.read_text() == ""
