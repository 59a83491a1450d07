"""Prints docs/operators.md, given the folder in which the tests have kept their cases."""

import contextlib
import os
import sys
from collections import defaultdict
from importlib import metadata
from pathlib import Path

import numpy as np

import ulna
from kept_cases import kept_cases
from ulna import _native

ROOT = Path(__file__).resolve().parents[2]
FALLBACKS = {
    "Arm NN": ROOT / "tests/backends/cpu/armnn_cpu_fallbacks.txt",
    "TFLite": ROOT / "tests/backends/cpu/tflite_cpu_fallbacks.txt",
    "ONNX": ROOT / "tests/backends/cpu/onnx_cpu_fallbacks.txt",
}
ACCELERATORS = ("opencl", "tosa")
#: With these reasons, opencl had accepted the node. Compiling thousands of kernels would take an hour, so the
#: test driver builds none.
ACCEPTED = ("cannot make a program", "cost more to hand to the device")

INTRODUCTION = """\
# Operators

These are the operators that Ulna reads, and the backends that run them. What a backend does not take falls
back to `cpu`, and from there to `reference`, which is just as right but slower. This command shows what runs
where in your own model:

```sh
ulna inspect model.onnx --plan --backend opencl
```

| Entry | Meaning |
|---|---|
| yes | The backend takes the operator in every test |
| partly | It leaves some types or forms of the operator to another backend |
| no | It takes the whole operator in no test |
| no step | No test gives the operator a step of its own. Most of these are worked out while the model loads |

`opencl` and `tosa` are judged on fp32 and quantized 8-bit inputs, where an operator takes those.
[GPU](gpu.md#what-runs-on-it) and [TOSA](tosa.md#what-is-lowered) give their other types and their limits.
[TFLite models](tflite.md), [ONNX models](onnx.md) and [Migrating from Arm NN](migrating-from-armnn.md) list
the forms that Ulna refuses on every backend.

`scripts/list-operators` writes this page from the tests.
"""


def cpu_entries():
    """For each format, what the page says of `cpu` for each operator."""
    return {
        format_name: {
            name: "partly" if name in FALLBACKS[format_name].read_text().split() else "yes"
            for name in sorted(names)
        }
        for format_name, names in _native.readable_operators().items()
    }


def verdicts(session, feeds, backend):
    """For each operator that has steps, whether the backend takes them all."""
    taken = defaultdict(lambda: True)
    for step in _native.plan(session, *feeds)["steps"]:
        is_taken = step["backend"] == backend or any(part in step["fallback_reason"] for part in ACCEPTED)
        for node in step["nodes"]:
            taken[node[node.rindex("(") + 1 : -1]] &= is_taken
    return taken


def is_usual(port):
    return port.dtype == np.float32 or (port.dtype in (np.int8, np.uint8) and len(port.scales) > 0)


def survey(folder):
    """The verdicts by format, operator and backend, and by whether the first input has a usual type."""
    found = defaultdict(set)
    for format_name, model, feeds in kept_cases(folder):
        arrays = feeds[0].values() if feeds and isinstance(feeds[0], dict) else feeds
        for backend in ACCELERATORS if all(map(np.size, arrays)) else ():
            # Some cases need options, or have values that TOSA's integers cannot hold.
            with contextlib.suppress(ulna.Error):
                session = ulna.load(model, backends=[backend], threads=1)
                for name, is_taken in verdicts(session, feeds, backend).items():
                    found[format_name, name, backend, any(map(is_usual, session.inputs[:1]))].add(is_taken)
    return found


def entry(found, *key):
    taken = found[(*key, True)] or found[(*key, False)]
    return "no step" if not taken else "yes" if all(taken) else "partly" if any(taken) else "no"


def page(found):
    text = INTRODUCTION
    for format_name, entries in cpu_entries().items():
        text += f"\n## {format_name}\n\n| Operator | `reference` | `cpu` | `opencl` | `tosa` |\n"
        text += "|---|---|---|---|---|\n"
        for name, on_cpu in entries.items():
            others = " | ".join(entry(found, format_name, name, backend) for backend in ACCELERATORS)
            text += f"| `{name}` | yes | {on_cpu} | {others} |\n"
    return text


if __name__ == "__main__":
    tosa = metadata.distribution("tosa-tools").locate_file("tosa_tools/bin/tosa_reference_model")
    os.environ.update(
        ULNA_CACHE="off",
        ULNA_OPENCL_LIBRARY=str(ROOT / "build/release/lib/libulna_test_driver.so"),
        ULNA_TEST_DRIVER="no_compiler",
        ULNA_TOSA_REFERENCE_MODEL=str(tosa),
    )
    print(page(survey(Path(sys.argv[1]))), end="")
