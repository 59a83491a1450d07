"""Older x86 CPUs under emulation, where an instruction that the CPU lacks ends the process."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[3] / "build/release/bin/ulna_tests"

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the tests are not built for x86")


@pytest.mark.parametrize(
    ("core", "isa"), [("core2duo", "portable"), ("Denverton", "sse42"), ("Haswell", "avx2")]
)
def test_a_core_chooses_its_newest_kernels_and_runs_networks(core, isa):
    chosen = "--gtest_filter=InstructionSets.*:RandomNetworks.AgreeOnTheCpu*"
    environment = os.environ | {"ULNA_TEST_EXPECTED_ISA": isa, "ULNA_CPU_ISA": ""}
    printed = subprocess.check_output(
        ["qemu-x86_64", "-cpu", core, TESTS, chosen], env=environment, text=True
    )
    assert "[  PASSED  ] 2 tests" in printed
