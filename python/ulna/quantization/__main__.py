"""python -m ulna.quantization MODEL SAMPLE_FOLDER OUTPUT"""

from __future__ import annotations

import argparse
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from ulna._types import Error
from ulna.quantization import _DEFAULT_MAX_ERROR, _require_onnx, quantize
from ulna.quantization._report import printable

FAILED = 1
NOTHING_GAINED = 3


def parse(words: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m ulna.quantization",
        description="Makes a float ONNX model faster with 8-bit layers, within a bound on its error.",
        epilog=f"Exits with {NOTHING_GAINED}, and writes nothing, if nothing can be gained within the bound.",
    )
    parser.add_argument("model", type=Path, help="a float ONNX model")
    parser.add_argument("samples", type=Path, help="a folder of pictures, .npy files or .npz files")
    parser.add_argument("output", type=Path, help="the ONNX file to write")
    parser.add_argument(
        "--max-error",
        type=float,
        default=_DEFAULT_MAX_ERROR,
        metavar="E",
        help="the largest relative L2 error of each output (default %(default)s)",
    )
    parser.add_argument("--threads", type=int, default=0, metavar="N", help="to time the model with")
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    pictures = parser.add_argument_group("pictures, as for ulna run")
    pictures.add_argument("--mean", metavar="M[,M,M]", help="a pixel becomes (pixel - M) / S")
    pictures.add_argument("--std", metavar="S[,S,S]")
    pictures.add_argument("--bgr", action="store_true", help="order the channels as blue, green, red")
    pictures.add_argument("--shape", metavar="NAME=1x3x224x224", help="settle the input's open dimensions")
    return parser.parse_args(words)


def main(words: Sequence[str] | None = None) -> int:
    arguments = parse(words)
    given = vars(arguments)
    flags = [f"--{name}={given[name]}" for name in ("mean", "std", "shape") if given[name] is not None]
    flags += ["--bgr"] if arguments.bgr else []
    try:
        _require_onnx()
        from ulna.quantization._folder import read_folder

        report = quantize(
            arguments.model,
            read_folder(arguments.samples, arguments.model, flags),
            arguments.output,
            max_error=arguments.max_error,
            threads=arguments.threads,
            progress=not arguments.quiet,
        )
    except (Error, OSError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    print(report)
    return 0 if report.written else NOTHING_GAINED


if __name__ == "__main__":
    sys.exit(main())
