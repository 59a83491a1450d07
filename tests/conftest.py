import os
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

import ulna
from kept_cases import keep_case

pytest.register_assert_rewrite("onnx_cases", "tflite_cases")

ROOT = Path(__file__).resolve().parents[1]
os.environ["ULNA_CACHE"] = "off"


@pytest.fixture(autouse=True)
def seeded(request):
    """Gives each test the same random tensors, whichever tests ran before it."""
    from tflite_cases import rng

    rng.bit_generator.state = np.random.PCG64(zlib.crc32(request.node.name.encode())).state


@pytest.fixture(autouse=True)
def keeping_seeds(monkeypatch, request):
    """Keeps the small models that a test makes and loads as bytes, if ULNA_TEST_SEEDS names a folder."""
    if "ULNA_TEST_SEEDS" not in os.environ or "test_data" in request.fixturenames:
        return
    load = ulna.load

    def load_and_keep(model, **options):
        if isinstance(model, bytes) and 0 < len(model) < 16384:
            folder = ROOT / os.environ["ULNA_TEST_SEEDS"] / ("tflite" if b"TFL3" in model[:8] else "onnx")
            folder.mkdir(parents=True, exist_ok=True)
            (folder / str(zlib.crc32(model))).write_bytes(model)
        return load(model, **options)

    monkeypatch.setattr(ulna, "load", load_and_keep)


@pytest.fixture(autouse=True)
def keeping_cases(monkeypatch):
    """Keeps each model that a test loads as bytes, with the inputs that it runs on."""
    if "ULNA_TEST_CASES" not in os.environ:
        return
    load, run, models = ulna.load, ulna.Session.run, {}

    def load_and_note(model, **options):
        session = load(model, **options)
        models[id(session)] = model
        return session

    def run_and_keep(session, *feeds, **options):
        outputs = run(session, *feeds, **options)
        if isinstance(model := models.get(id(session)), bytes):
            keep_case("TFLite" if b"TFL3" in model[:8] else "ONNX", model, feeds)
        return outputs

    monkeypatch.setattr(ulna, "load", load_and_note)
    monkeypatch.setattr(ulna.Session, "run", run_and_keep)


@pytest.fixture(scope="session")
def test_data():
    """The folder of real models and conformance tests, which is not part of the project."""
    folder = Path(os.environ.get("ULNA_TEST_DATA", ROOT.parent / "shared"))
    if not (folder / "models").is_dir():
        pytest.skip(f"{folder} has no models; set ULNA_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Runs the command, and checks its exit status."""

    def run(*arguments, status=0, **options):
        command = [ROOT / "build/release/bin/ulna", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def python():
    """Runs a new interpreter that can import the package, and gives what it prints. It must not complain."""

    def run(*arguments, **options):
        environment = os.environ | {"PYTHONPATH": str(ROOT / "build/release/python")}
        command = [sys.executable, "-W", "ignore::DeprecationWarning", *map(str, arguments)]
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, check=False, timeout=600, **options
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """What `cmake --install` gives, moved to another folder."""
    folder = tmp_path_factory.mktemp("installed")
    command = ["cmake", "--install", ROOT / "build/release", "--prefix", folder / "first"]
    subprocess.run(command, capture_output=True, check=True)
    return (folder / "first").rename(folder / "moved")
