"""ONNX Runtime's quantizer, with its defaults."""

from __future__ import annotations

import logging
from pathlib import Path
from types import SimpleNamespace

import onnxruntime
from onnxruntime import quantization

from bench.quantizer.errors import Feeds


def quantize_static(model: Path, samples: Feeds, output: Path) -> None:
    feeds = iter(samples)
    # It warns of each initializer that an old model lists as an input.
    onnxruntime.set_default_logger_severity(3)
    logging.disable(logging.WARNING)
    try:
        quantization.quantize_static(model, output, SimpleNamespace(get_next=lambda: next(feeds, None)))
    finally:
        logging.disable(logging.NOTSET)
