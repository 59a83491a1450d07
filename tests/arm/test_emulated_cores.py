"""Real models on emulated Arm cores, against this machine. scripts/test runs this after the aarch64 build."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from decoder_writer import Sizes, decoder
from onnx_cases import assert_agrees, oracle

ROOT = Path(__file__).resolve().parents[2]
MODELS = Path(os.environ.get("ULNA_TEST_DATA", ROOT.parent / "shared")) / "models"
NATIVE = [ROOT / "build/release/bin/ulna"]
EMULATED = [ROOT / "scripts/emulate-arm", ROOT / "build/aarch64/bin/ulna"]
CORES = ["cortex-a53", "cortex-a76", "max"]
INTEGER_MODELS = [
    "kws_dscnn_int16x8",
    "micro_speech_lstm_int8",
    "mobilenet_v1_025_128_uint8",
    "mobilenet_v2_224_int8",
    "mobilenet_v2_224_uint8",
    "resnet8_cifar10_int8",
    "wake_word_okay_nabu_int8",
]


def ulna(command, core, *arguments):
    environment = os.environ | {"QEMU_CPU": core, "ULNA_CACHE": "off"}
    done = subprocess.run(
        [*command, *arguments], env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def both_results(name, core, folder, *options):
    """The first output on the emulated core, with these options, and on this machine without them."""
    model = MODELS / f"{name}.tflite"
    if not model.exists():
        pytest.skip(f"{model} is missing; set ULNA_TEST_DATA")
    (port,) = json.loads(ulna(NATIVE, core, "inspect", model, "--json"))["inputs"]
    dtype = {"u8": np.uint8, "i8": np.int8, "i16": np.int16, "f32": np.float32}[port["dtype"]]
    low, high = (-1, 1) if dtype == np.float32 else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    shape = [max(dim or 1, 1) for dim in port["shape"]]
    np.save(folder / "x.npy", np.random.default_rng(0).uniform(low, high, shape).astype(dtype))
    results = []
    for command, own in [(EMULATED, options), (NATIVE, ())]:
        ulna(command, core, "run", model, folder / "x.npy", "--strict", "--output-dir", folder, *own)
        results.append(np.load(folder / "output_0.npy"))
    return results


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("name", INTEGER_MODELS)
def test_integer_models_give_the_same_bytes(name, core, tmp_path):
    np.testing.assert_array_equal(*both_results(name, core, tmp_path), strict=True)


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize(("level", "share"), [(0, 1e-4), (4, 5e-2)])
def test_a_decoder_agrees_with_onnx_runtime(level, share, core, tmp_path):
    """A prompt with `--state`, and then a token with the cache fed back."""
    model = decoder(Sizes(2, 64, 96, 4, 2, 100, context=64), level).SerializeToString()
    (tmp_path / "decoder.onnx").write_bytes(model)
    theirs = oracle(model)
    past = {port.name: np.zeros((1, 2, 0, 16), np.float32) for port in theirs.get_inputs()[2:]}
    for new, total, options in [(15, 15, ["--state", "auto"]), (1, 16, [])]:
        feeds = {"input_ids": np.arange(new)[None] * 6, "attention_mask": np.ones((1, total), np.int64)}
        for name, array in (feeds | past).items():
            np.save(tmp_path / f"{name}.npy", array)
        files = [f"{name}={tmp_path / name}.npy" for name in (feeds if options else feeds | past)]
        ulna(
            EMULATED,
            core,
            "run",
            tmp_path / "decoder.onnx",
            *files,
            "--strict",
            "--output-dir",
            tmp_path,
            *options,
        )
        logits, *present = theirs.run(None, feeds | past)
        assert_agrees(np.load(tmp_path / "output_0.npy"), logits, share)
        past = dict(zip(past, present, strict=True))


@pytest.mark.parametrize("ending", ["png", "jpg", "webp", "gif"])
def test_the_cross_build_reads_pictures(ending, tmp_path):
    demo, picture = ROOT / "examples/demo", tmp_path / f"star.{ending}"
    Image.open(demo / "star.png").convert("RGB").save(picture)
    arguments = ("run", demo / "shapes.tflite", picture, "--labels", demo / "labels.txt", "--top", "1")
    assert ulna(EMULATED, CORES[0], *arguments).split()[-1] == "star"


@pytest.mark.parametrize(
    ("core", "precision", "least", "most"),
    [("cortex-a53", "fp16", 0, 1e-4), ("cortex-a76", "fp16", 1e-5, 1e-2), ("max", "bf16", 1e-5, 5e-2)],
)
def test_lower_precision_is_used_where_the_core_has_it(core, precision, least, most, tmp_path):
    got, wanted = both_results("blazeface_short_fp16", core, tmp_path, "--precision", precision)
    assert least <= np.abs(got - wanted).max() / np.abs(wanted).max() <= most


def test_halves_that_overflow_go_over_to_floats():
    """The test skips itself on the core that the rest of its suite runs on."""
    program = [EMULATED[0], ROOT / "build/aarch64/bin/ulna_tests"]
    assert "[  PASSED  ] 1 test" in ulna(program, "cortex-a76", "--gtest_filter=CpuHalves.*")
