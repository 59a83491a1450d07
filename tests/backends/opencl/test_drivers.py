"""What only other drivers and boards offer, through a test driver that forwards to PoCL, and on Rusticl."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_cases import assert_agrees, oracle, rng

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / "build/release"
DRIVER = BUILD / "lib/libulna_test_driver.so"


class Driver:
    def __init__(self, folder):
        self.log = folder / "calls"

    def pretending(self, words):
        pretence = {"ULNA_TEST_DRIVER": words, "ULNA_TEST_DRIVER_LOG": str(self.log)}
        return os.environ | pretence | {"ULNA_OPENCL_LIBRARY": str(DRIVER)}

    def calls(self):
        return self.log.read_text().splitlines() if self.log.exists() else []


@pytest.fixture
def driver(tmp_path):
    return Driver(tmp_path)


@pytest.fixture
def layers(cli, tmp_path):
    """Runs two convolutions over 64 KiB, checks the result, and gives what was printed."""
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 21]> g (float[1,4,64,64] x) => (float[1,4,64,64] y)'
        "{ a = Conv<pads=[1,1,1,1]>(x, w) b = Relu(a) y = Conv<pads=[1,1,1,1]>(b, w) }"
    )
    weights = rng.uniform(-1, 1, (4, 4, 3, 3)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "m.onnx")
    x = rng.uniform(-1, 1, (1, 4, 64, 64)).astype(np.float32)
    np.save(tmp_path / "x.npy", x)

    def run(environment, *flags):
        files = tmp_path / "m.onnx", tmp_path / "x.npy", "--output-dir", tmp_path
        done = cli("run", *files, "--backend", "opencl", *flags, env=environment)
        (expected,) = oracle(model.SerializeToString()).run(None, {"x": x})
        assert_agrees(np.load(tmp_path / "output_0.npy"), expected)
        return done.stderr

    return run


def assert_passes(program, patterns, environment):
    command = [BUILD / "bin" / program, f"--gtest_filter={':'.join(patterns)}"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert f"[  PASSED  ] {len(patterns)} test" in done.stdout, done.stdout


def assert_families_pass(families, environment):
    assert_passes("ulna_tests", [f"Differential/OpenCl.*/{family}" for family in families], environment)


@pytest.mark.parametrize("name", ["libmali.so", "libGLES_mali.so"])
def test_a_driver_is_found_under_the_names_of_malis(cli, tmp_path, name):
    (tmp_path / name).symlink_to(DRIVER)
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "ULNA_TEST_DRIVER": "gpu"}
    assert "opencl:0 Test driver" in cli("devices", env=environment).stdout


def test_a_named_library_that_is_missing_is_reported(layers):
    assert "libnone.so" in layers(os.environ | {"ULNA_OPENCL_LIBRARY": "libnone.so"})


def test_broken_platforms_and_devices_hide_no_other(layers, driver):
    assert layers(driver.pretending("broken"), "--strict") == ""


def test_a_refused_launch_gets_a_smaller_tile(layers, driver):
    layers(driver.pretending("gpu starved"), "--strict")
    assert "refused" in driver.calls()


def test_when_every_launch_is_refused_the_cpu_takes_over(layers, driver):
    assert "too large for the device" in layers(driver.pretending("gpu exhausted"))


def test_without_a_compiler_the_cpu_takes_over(layers, driver):
    assert "cannot make a program" in layers(driver.pretending("no_compiler"))


@pytest.mark.parametrize(("words", "call"), [("gpu", "use host"), ("gpu import", "import host")])
def test_shared_memory_is_not_copied_and_the_queue_is_flushed(layers, driver, words, call):
    layers(driver.pretending(words), "--strict")
    assert driver.calls().count(call) == 2
    assert "flush" in driver.calls()
    assert not {"read 65536", "write 65536"} & set(driver.calls())


@pytest.mark.parametrize("extension", ["arm_acc", "arm", "qualcomm", "khronos"])
def test_each_dot_product_gives_the_same_bytes(driver, extension):
    assert_families_pass(["byte_branches"], driver.pretending(extension))
    assert "byte dots" in driver.calls()


def test_a_dot_product_that_gives_wrong_sums_is_not_used(driver):
    assert_families_pass(["byte_branches"], driver.pretending("wrong_sign"))
    assert "byte dots" not in driver.calls()


def test_a_dma_buf_is_imported_where_the_driver_can(driver):
    assert_passes("armnn_api_test", ["Api.RunsFromAndIntoDmaBufs"], driver.pretending("gpu import"))
    assert driver.calls().count("import dma-buf") == 4


def test_a_decoders_cache_stays_on_the_device(driver):
    """A token moves its ids, its mask and its logits. One layer's keys alone would be 25,600 bytes."""
    script = """
import os, numpy as np, ulna
from decoder_writer import Sizes, decoder
sizes = Sizes(layers=2, width=64, inner=96, heads=4, key_heads=2, vocabulary=100, context=512)
session = ulna.load(decoder(sizes).SerializeToString(), state="auto", backends=["opencl"], strict=True)
for count, total in (200, 200), (1, 201), (1, 202):
    open(os.environ["ULNA_TEST_DRIVER_LOG"], "w").close()
    session.run({"input_ids": np.ones((1, count), np.int64), "attention_mask": np.ones((1, total), np.int64)})
"""
    environment = driver.pretending("gpu") | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    moved = [int(call.split()[1]) for call in driver.calls() if call.startswith(("read", "write"))]
    assert 0 < sum(moved) < 25_600


@pytest.mark.full
def test_part_of_the_suite_passes_on_rusticl(cli):
    environment = os.environ | {
        "OCL_ICD_VENDORS": "/etc/OpenCL/vendors/rusticl.icd",
        "LP_CL": "1",
        "RUSTICL_ENABLE": "llvmpipe",
    }
    assert "opencl:0 llvmpipe" in cli("devices", env=environment).stdout
    families = ["separable", "byte_branches", "byte_attention", "long_depthwise", "gru", "masked_attention"]
    assert_families_pass(families, environment)
