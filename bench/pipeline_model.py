"""Models the compiled Arm kernels' inner loops with llvm-mca. Run it through scripts/model-arm.

A core's limit is what the same model gives for the loop's multiplications alone. No cache is modelled.
"""

from __future__ import annotations

import functools
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ITERATIONS = 200
# The multiply-adds in one instruction, by how it starts.
MULTIPLIES = {
    r"fmla\s+v\d+\.4s": 4,
    r"fmla\s+v\d+\.8h": 8,
    "smlal": 4,
    "smull": 8,
    "sdot": 16,
    "smmla": 32,
    "bfdot": 8,
}


@dataclass(frozen=True)
class Core:
    name: str
    # How the model's units are named. Old releases of LLVM silently use another core's model.
    unit: str
    least_share: float


A55 = Core("cortex-a55", "CortexA55Unit", 0.7)
# Shown for the kernels that an A55 cannot run. It has no target.
A510 = Core("cortex-a510", "CortexA510Unit", 0)
N1 = Core("neoverse-n1", "N1Unit", 0.9)
N2 = Core("neoverse-n2", "N2Unit", 0.9)


@dataclass(frozen=True)
class Kernel:
    name: str
    isa: str
    source: str
    # Matches the name of the function that holds the loop.
    function: str
    cores: tuple[Core, ...] = (A55, N1)


KERNELS = (
    Kernel("GEMM fp32", "neon", "gemm", r"multiply_tiles.*FloatLanes.*FloatEpilogue, 6, 4>"),
    Kernel("GEMM int8, plain NEON", "neon", "gemm", r"multiply_tiles.*NarrowShortLanes.*ByteEpilogue, 6, 4>"),
    Kernel("GEMM int8, dot product", "neondot", "gemm", r"multiply_tiles.*QuadLanes.*ByteEpilogue, 6, 4>"),
    Kernel("GEMM int8, i8mm", "i8mm", "gemm", r"multiply_tiles.*ByMatrices.*ByteEpilogue, 4, 6>", (A510, N2)),
    Kernel("GEMM int16", "neon", "gemm", r"multiply_tiles.*::ShortLanes.*WordEpilogue, 6, 4>"),
    Kernel("GEMM fp16", "neondot", "gemm", r"multiply_tiles.*F16Lanes.*FloatEpilogue, 7, 6>"),
    Kernel("GEMM bf16", "i8mm", "gemm", r"multiply_tiles.*Bf16Lanes.*FloatEpilogue, 6, 4>", (A510, N2)),
    Kernel("Depthwise 3x3 fp32", "neon", "depthwise", r"runs.*::Floats.*FixedTaps<3, 1>, 8>"),
    Kernel("Depthwise 3x3 int8, plain NEON", "neon", "depthwise", r"runs.*QuadP.*FixedTaps<3, 1>, 8>"),
    Kernel("Depthwise 3x3 int8, dot product", "neondot", "depthwise", r"runs.*QuadP.*FixedTaps<3, 1>, 8>"),
    Kernel("Depthwise 7x7 fp32", "neon", "depthwise", r"runs.*::Floats.*FixedTaps<7, 1>, 8>"),
    Kernel("Depthwise of any length, fp32", "neon", "depthwise", r"runs.*::Floats.*InPieces<1>, 8>"),
    Kernel("Narrow groups 3x3 fp32", "neon", "depthwise", r"runs.*GroupedFloats.*FixedTaps<3, 1>, 8>"),
    Kernel("4-bit weights, one row, plain NEON", "neon", "narrow_bytes", r"multiply_tile<4, 1>"),
    Kernel("4-bit weights, one row, dot product", "neondot", "narrow_bytes", r"multiply_tile<4, 1>"),
    Kernel("4-bit weights, many rows, dot product", "neondot", "narrow_bytes", r"multiply_tile<4, 8>"),
    Kernel("4-bit weights, many rows, i8mm", "i8mm", "narrow_bytes", r"multiply_tile<4, 8>", (A510, N2)),
    Kernel("4-bit weights by floats, one row", "neon", "narrow_floats", r"multiply_tile<.*Narrow.1, 1>"),
    Kernel("fp16 weights by floats, one row", "neon", "narrow_floats", r"multiply_tile<.*Narrow.3, 1>"),
    Kernel("Attention's keys", "neon", "attention", r"score_keys"),
    Kernel("Attention's values", "neon", "attention", r"mix_rows<4>"),
    Kernel("Weighted sum of pixels", "neon", "sampling", r"weighted_sum"),
    Kernel("FFT", "neon", "fourier", r"fft_pass"),
)


def output_of(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def multiply_adds(instruction: str) -> int:
    return next((count for pattern, count in MULTIPLIES.items() if re.match(pattern, instruction)), 0)


@functools.cache
def functions_in(file: Path) -> list[str]:
    listing = output_of(
        "llvm-objdump-19", "-d", "--demangle", "--no-show-raw-insn", "--mattr=+all", str(file)
    )
    return re.split(r"\n(?=[0-9a-f]+ <)", listing)


def inner_loop(function: str) -> list[str]:
    """The loop that is densest in multiplications. Branches inside it count as not taken."""
    lines = [
        (int(address, 16), text) for address, text in re.findall(r"(?m)^ *([0-9a-f]+):\s+(.*)$", function)
    ]
    loops = []
    for end, text in lines:
        branch = re.match(r"(?:b|b\.\w+|cbn?z|tbn?z)\s.*?0x([0-9a-f]+) <", text)
        if branch and (start := int(branch[1], 16)) < end:
            loops.append([re.sub(r"0x[0-9a-f]+ <.*", ".", line) for at, line in lines if start <= at <= end])
    return max(loops, key=lambda body: sum(map(multiply_adds, body)) / len(body))


def per_cycle(instructions: list[str], core: Core) -> float:
    options = ["-mtriple=aarch64", f"-mcpu={core.name}", "-mattr=+bf16,+i8mm", f"-iterations={ITERATIONS}"]
    report = output_of("llvm-mca-19", *options, text="\n".join(instructions))
    cycles = re.search(r"Total Cycles:\s+(\d+)", report)
    if core.unit not in report or not cycles:
        sys.exit(f"llvm-mca has no model of its own for {core.name}")
    return ITERATIONS * sum(map(multiply_adds, instructions)) / int(cycles[1])


def main(objects: Path) -> int:
    print("| Loop | Core | Multiply-adds per cycle | Limit | Share | Spills |\n|---|---|---|---|---|---|")
    shortfalls = []
    for kernel in KERNELS:
        functions = functions_in(objects / f"ulna_kernels_{kernel.isa}.dir/{kernel.source}.cpp.o")
        # A function that is installed in the table has a short wrapper of the same name.
        function = max(
            (text for text in functions if re.search(kernel.function, text.partition("\n")[0])), key=len
        )
        loop = inner_loop(function)
        spills = sum("[sp" in instruction for instruction in loop)
        # Independent of each other, so that no latency lowers the limit.
        multiplications = [
            re.sub(r"v\d+", f"v{8 + index % 24}", re.sub(r", v\d+", ", v0", text), count=1)
            for index, text in enumerate(list(filter(multiply_adds, loop)) * 6)
        ]
        for core in kernel.cores:
            rate, limit = per_cycle(loop, core), per_cycle(multiplications, core)
            print(
                f"| {kernel.name} | {core.name} | {rate:.1f} | {limit:.1f} | {rate / limit:.0%} | {spills} |"
            )
            if kernel.source == "gemm" and (spills or rate < core.least_share * limit):
                shortfalls.append(f"{kernel.name} on {core.name}")
    if shortfalls:
        print(f"Short of the target: {', '.join(shortfalls)}", file=sys.stderr)
    return int(bool(shortfalls))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
