"""Gives the fuzz targets what once broke them, and a fixed round of damaged seeds. scripts/test runs this."""

import os
import random
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / os.environ.get("ULNA_TEST_PRESET", "release")
FORMATS = ("tflite", "onnx", "armnn", "npy")
MUTANTS = 5000


def replay(name, files):
    assert files
    done = subprocess.run(
        [BUILD / f"bin/ulna_fuzz_{name}", *files],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    assert done.returncode == 0, done.stderr[done.stderr.rfind("Running: ") :]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(content))
        edges = (b"\0", b"\1", b"\2", b"\x7f", b"\xff", b"\xff\xff\xff\x7f", b"\xff" * 4, b"\0\0\0\x80")
        patch = rng.choice([*edges, rng.randbytes(1), bytes([content[place] ^ 1 << rng.randrange(8)])])
        place -= place % len(patch)
        content[place : place + len(patch)] = patch
    return content[: rng.randrange(len(content))] if rng.random() < 0.03 else content


@pytest.mark.parametrize("name", FORMATS)
def test_damaged_files_are_run_or_refused(name, tmp_path):
    seeds = sorted((ROOT / "build/seeds" / name).iterdir())
    rng = random.Random(0)
    for index in range(MUTANTS):
        (tmp_path / str(index)).write_bytes(damaged(rng.choice(seeds).read_bytes(), rng))
    replay(name, [*seeds, *tmp_path.iterdir()])


@pytest.mark.parametrize(
    "finding", sorted(Path(__file__).parent.glob("findings/*")), ids=lambda path: path.name
)
def test_a_finding_stays_mended(finding):
    replay(finding.suffix[1:], [finding])
