"""Prints a table of Ulna's times with each instruction set that this CPU has."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from bench.catalogue import ROOT, exported, network_named

ROUNDS = 3


def call(*arguments: str | Path, **environment: str) -> Any:
    command = [ROOT / "build/release/bin/ulna", *arguments, "--json"]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


def milliseconds(file: Path, name: str) -> float:
    return float(call("bench", file, "--threads", "1", ULNA_CPU_ISA=name, ULNA_CACHE="off")["median_ms"])


def main() -> None:
    (names,) = (backend["variants"] for backend in call("devices")["backends"] if backend["name"] == "cpu")
    print("| TFLite model |", " | ".join(f"`{name}`" for name in names), "|")
    print("|---" * (1 + len(names)) + "|")
    for row in exported(network_named("mobilenet_v2")) + exported(network_named("resnet50")):
        (file,) = (file for file in row.files if file.suffix == ".tflite")
        rounds = [[milliseconds(file, name) for name in names] for _ in range(ROUNDS)]
        print(f"| {row.name} |", " | ".join(f"{min(times):.3g}" for times in zip(*rounds, strict=True)), "|")


if __name__ == "__main__":
    main()
