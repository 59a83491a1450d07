"""How loading grows with a model's size, and what a refusal costs: python -m bench.limits"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import onnx
from onnx import helper

PROGRAM = Path(__file__).resolve().parents[1] / "build/release/bin/ulna"
SIZES = (1_000, 10_000, 100_000)


def parse(body: str, functions: str = "", shape: str = "1, 4") -> onnx.ModelProto:
    header = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'
    return onnx.parser.parse_model(f"{header} g (float[{shape}] x) => (float[] y) {{ {body} }} {functions}")


def chain(nodes: int) -> onnx.ModelProto:
    """Elementwise nodes in a row, which invite a search for fusions."""
    steps = ("Tanh({0})", "Add({0}, x)", "Relu({0})", "Mul({0}, {0})")
    body = " ".join(f"v{i + 1} = {steps[i % 4].format(f'v{i}')}" for i in range(nodes))
    return parse(f"v0 = Neg(x) {body} y = Neg(v{nodes})")


def layers(nodes: int) -> onnx.ModelProto:
    """Each layer has its own weights."""
    weights = "Constant<value = float[4, 4] {{{0}, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1}}>()"
    body = " ".join(
        f"w{i} = {weights.format(1 / (i + 1))} p{i} = MatMul(v{i}, w{i}) s{i} = Softmax(p{i}) "
        f"v{i + 1} = Add(s{i}, v{i})"
        for i in range(nodes // 4)
    )
    return parse(f"v0 = Neg(x) {body} y = Neg(v{nodes // 4})")


def fan(nodes: int) -> onnx.ModelProto:
    """All values are alive at once, which is the worst for an arena planner."""
    body = " ".join(f"v{i + 1} = Softmax(v{i})" for i in range(nodes))
    return parse(f"v0 = Neg(x) {body} y = Concat<axis=0>({', '.join(f'v{i}' for i in range(nodes))})")


def calls(depth: int, width: int) -> onnx.ModelProto:
    """Each function calls the one before it `width` times."""
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    functions = f"{header} f0 (v0) => (y) {{ y = Neg(v0) }}"
    for level in range(1, depth):
        body = " ".join(f"v{i + 1} = local.f{level - 1}(v{i})" for i in range(width))
        functions += f"{header} f{level} (v0) => (v{width}) {{ {body} }}"
    return parse(f"y = local.f{depth - 1}(x)", functions)


def filled(count: int, elements: int) -> onnx.ModelProto:
    """Computes `count` different constants, and adds each to the input."""
    body = " ".join(
        f"c{i} = ConstantOfShape<value = float[1] {{{i}}}>(shape) v{i + 1} = Add(v{i}, c{i})"
        for i in range(count)
    )
    return parse(
        f"shape = Constant<value = int64[1] {{{elements}}}>() v0 = Neg(x) {body} y = Neg(v{count})", shape="1"
    )


def empty_nodes(count: int) -> onnx.ModelProto:
    """Two bytes each in the file, and far more once parsed."""
    model = parse("y = Neg(x)")
    model.graph.node.extend([helper.make_node("", [], [])] * count)
    return model


# Small files that are past a default limit, with the variable that sets it.
EXCESSES: dict[str, tuple[Callable[[], onnx.ModelProto], str]] = {
    "a huge input": (lambda: parse("y = Neg(x)", shape="100000, 100000"), "ULNA_MAX_TENSOR_BYTES"),
    "a huge constant": (lambda: filled(1, 1 << 40), "ULNA_MAX_TENSOR_BYTES"),
    "many large constants": (lambda: filled(4000, 1 << 29), "ULNA_MAX_TOTAL_BYTES"),
    "functions that double": (lambda: calls(50, 2), "ULNA_MAX_NODES"),
    "two million nodes": (lambda: empty_nodes(2_000_000), "ULNA_MAX_NODES"),
    "deep functions": (lambda: calls(5000, 1), "ULNA_MAX_NESTING"),
}


def bench(model: onnx.ModelProto) -> tuple[subprocess.CompletedProcess[str], float]:
    with tempfile.NamedTemporaryFile() as file:
        onnx.save(model, file.name)
        start = time.perf_counter()
        done = subprocess.run(
            [PROGRAM, "bench", file.name, "--runs", "1", "--threads", "1", "--json"],
            env=os.environ | {"ULNA_CACHE": "off"},
            capture_output=True,
            text=True,
            check=False,
        )
        return done, time.perf_counter() - start


def main() -> None:
    print("For each node, the microseconds until the first result and the KiB of peak memory:")
    for family in (chain, layers, fan):
        for nodes in SIZES:
            done, _ = bench(family(nodes))
            done.check_returncode()
            result = json.loads(done.stdout)
            micros, kib = 1e3 * result["first_result_ms"] / nodes, result["peak_memory_bytes"] / 1024 / nodes
            print(f"{family.__name__:8}{nodes:8}{micros:8.1f}{kib:8.1f}", flush=True)
    print("Milliseconds for the whole command to refuse:")
    for name, (make, variable) in EXCESSES.items():
        done, seconds = bench(make())
        if variable not in done.stderr:
            raise SystemExit(f"{name} was not refused for {variable}: {done.stderr}")
        print(f"{name:24}{1e3 * seconds:8.1f}")


if __name__ == "__main__":
    main()
