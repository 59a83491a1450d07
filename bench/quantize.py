"""Quantizes a network's ONNX file to QDQ int8 with ONNX Runtime."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from onnxruntime import quantization

CALIBRATION_IMAGES = 8


class Calibration:
    """Feeds batches to ONNX Runtime's quantizer."""

    def __init__(self, batches: NDArray[Any], input_name: str) -> None:
        self._feeds = ({input_name: batch} for batch in batches)

    def get_next(self) -> dict[str, NDArray[Any]] | None:
        return next(self._feeds, None)


def write_qdq(source: Path, batches: NDArray[Any], path: Path, input_name: str = "image") -> None:
    prepared = path.with_suffix(".prepared.onnx")
    quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
    quantization.quantize_static(
        prepared,
        path,
        Calibration(batches, input_name),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        # Unsigned activations and signed weights are what ONNX Runtime's x86 kernels are fastest at.
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )
