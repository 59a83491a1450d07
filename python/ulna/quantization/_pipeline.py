"""The quantizer's stages, from the model's file to the report."""

from __future__ import annotations

import dataclasses
import itertools
import math
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

import ulna
from ulna._files import write_by_rename
from ulna._types import Error
from ulna.quantization import _timing
from ulna.quantization._calibration import calibrate
from ulna.quantization._judge import Judge
from ulna.quantization._network import Network, take_apart
from ulna.quantization._parts import find_parts
from ulna.quantization._progress import Progress
from ulna.quantization._reading import MOST_BYTES, read_model
from ulna.quantization._report import FloatLayer, Report, printable
from ulna.quantization._samples import Samples, Spool, gather
from ulna.quantization._savings import predict_savings
from ulna.quantization._search import TOO_COARSE, TOO_SLOW, Search

#: A smaller gain cannot be told from the noise of timing.
LEAST_SPEED_UP = 1.03
SECONDS_FOR_A_MODEL = 1.0
#: How many models that are within the bound are timed before giving up.
MOST_CANDIDATES = 4
#: How many samples are looked at to find the parts of the outputs and a typical size of the inputs.
SURVEYED_SAMPLES = 16
UNBOUNDED = "its input is not always finite"


def run(
    model: Path,
    samples: Iterable[Mapping[str, ArrayLike]],
    output: Path,
    max_error: float,
    threads: int,
    progress: Progress,
) -> Report:
    if not 0 < max_error < math.inf:
        raise Error(f"max_error must be a positive number, but is {max_error}", "invalid_argument")
    original = ulna.load(model, threads=threads)
    external_data = {os.fsdecode(name): view for name, view in original._source.files().items() if name}
    check_output(output, [model, *(model.parent / name for name in external_data)])
    size = model.stat().st_size + sum(map(len, external_data.values()))
    if size > MOST_BYTES:
        raise Error(f"{model} has {size} bytes, past the quantizer's limit of 2 GiB", "limit")

    # Infinities and NaNs in a model's values are looked for where they matter.
    with np.errstate(all="ignore"):
        network = take_apart(read_model(model, external_data))
    # The usual folder for temporary files is often kept in memory.
    with tempfile.TemporaryFile(dir=output.parent) as file:
        progress.say("Reading samples")
        gathered = gather(samples, original, Spool(file))
        with np.errstate(all="ignore"):
            report = Job(original, network, gathered, output, max_error, threads, progress, size).run()
    if not report.written:
        progress.say(printable(report.summary))
    return report


def check_output(output: Path, inputs: Iterable[Path]) -> None:
    if output.is_dir() or not output.parent.is_dir():
        raise Error(f"cannot write {output}: it must be a file in a folder that exists", "io")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise Error(
            f"writing {output} would overwrite the input model; choose another name", "invalid_argument"
        )


@dataclasses.dataclass(frozen=True)
class Job:
    original: ulna.Session
    network: Network
    samples: Samples
    output: Path
    max_error: float
    threads: int
    progress: Progress
    size: int

    def run(self) -> Report:
        network, samples = self.network, self.samples
        feeds = [samples.spool[offset] for offset in samples.calibration[:SURVEYED_SAMPLES]]
        feed = sorted(feeds, key=lambda arrays: sum(array.size for array in arrays.values()))[len(feeds) // 2]
        (before,) = _timing.measure([(self.original, feed)], 0)
        if not network.layers:
            return self._refusal("the model has no layer that can be quantized", before, {})
        parts = find_parts(network, feeds, self.threads)
        del feeds
        calibration = calibrate(network, samples, self.threads, self.progress)
        bounded = calibration.quantization.weights
        reasons = {name: UNBOUNDED for name in network.layers if name not in bounded}
        if not bounded:
            return self._refusal("the model has no layer that can be quantized", before, reasons)

        savings = predict_savings(network, calibration, feed, self.progress)
        judge = Judge(self.original, samples.spool, parts, self.threads)
        search = Search(network, calibration, savings, judge, samples, self.max_error, self.progress)
        gainful = search.gainful()
        rejected = reasons | {
            name: TOO_COARSE if gains else TOO_SLOW for name, gains in zip(bounded, gainful, strict=True)
        }
        cause = (
            f"no layer is within an error of {self.max_error:g}"
            if gainful.any()
            else "int8 makes no layer faster"
        )
        for candidate in itertools.islice(search.candidates(), MOST_CANDIDATES):
            trials = [(self.original, feed), (ulna.load(candidate.content, threads=self.threads), feed)]
            before, after = _timing.measure(trials, SECONDS_FOR_A_MODEL)
            self.progress.say(f"That takes {after * 1e3:.3f} ms, and the float model {before * 1e3:.3f} ms")
            if after * LEAST_SPEED_UP <= before:
                write_by_rename(self.output, candidate.content)
                report = self._report(before, reasons | candidate.reasons)
                count = f"{len(report.quantized_layers)} of {len(network.layers) + len(network.unfit)} layers"
                gain = f"{before / after:.2f} times as fast"
                return dataclasses.replace(
                    report,
                    written=True,
                    summary=f"Wrote {self.output}, with {count} in int8. It is {gain}.",
                    errors=dict(zip(map(str, parts), candidate.held_out.errors.tolist(), strict=True)),
                    seconds_after=after,
                    bytes_after=len(candidate.content),
                )
            rejected |= {name: TOO_SLOW for name in bounded if name not in candidate.reasons}
            cause = f"the layers that are within an error of {self.max_error:g} do not make the model faster"
        return self._refusal(cause, before, rejected)

    def _refusal(self, cause: str, seconds: float, reasons: Mapping[str, str]) -> Report:
        summary = f"Nothing can be gained, so nothing was written: {cause}."
        return dataclasses.replace(self._report(seconds, reasons), summary=summary)

    def _report(self, seconds: float, reasons: Mapping[str, str]) -> Report:
        """Has the float model's figures. `reasons` is for the layers that stay in float."""
        layers = self.network.layers
        kept = [
            FloatLayer(each.name, each.node.op_type, reasons[key])
            for key, each in layers.items()
            if key in reasons
        ]
        return Report(
            written=False,
            summary="",
            max_error=self.max_error,
            errors={},
            seconds_before=seconds,
            seconds_after=seconds,
            bytes_before=self.size,
            bytes_after=self.size,
            calibration_samples=len(self.samples.calibration),
            held_out_samples=len(self.samples.held_out),
            quantized_layers=tuple(layer.name for key, layer in layers.items() if key not in reasons),
            float_layers=(*kept, *self.network.unfit),
        )
