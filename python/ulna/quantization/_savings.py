"""Predicts the time that a set of 8-bit layers saves, from timings of each layer by itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnx import helper

import ulna
from ulna.quantization import _timing
from ulna.quantization._calibration import Calibration, observe
from ulna.quantization._graphs import small_model
from ulna.quantization._layer import Layer
from ulna.quantization._network import Network
from ulna.quantization._progress import Progress
from ulna.quantization._regions import operands
from ulna.quantization._samples import Array, Arrays
from ulna.quantization._statistics import STEPS
from ulna.quantization._writer import Builder, Quantization

SECONDS_FOR_A_LAYER = 0.03


@dataclass(frozen=True)
class Savings:
    """In seconds. A choice is an array with a truth value for each layer."""

    #: What each layer saves between float neighbours, after converting its input and its result.
    alone: Array
    #: The conversions that two layers are spared if both are chosen. It is symmetric.
    together: Array

    def total(self, choice: Array) -> float:
        return float(self.alone @ choice + choice @ self.together @ choice / 2)

    def each(self, choice: Array) -> Array:
        """What each layer adds to the others of the choice."""
        savings: Array = self.alone + self.together @ choice
        return savings


def predict_savings(network: Network, calibration: Calibration, feed: Arrays, progress: Progress) -> Savings:
    layers = [network.layers[name] for name in calibration.quantization.weights]
    arrays = next(observe(network, (layer.input for layer in layers), [feed], 1))
    # Layers of one form are timed once.
    timed: dict[object, list[float]] = {}
    times = []
    for layer in progress.over(layers, "Timing layers"):
        array = arrays[layer.input]
        form = (
            layer.node.op_type,
            str(layer.node.attribute),
            layer.weights.shape,
            layer.kernel_shape,
            array.shape,
        )
        if form not in timed:
            timed[form] = _timing.measure(trials(layer, array, calibration.quantization), SECONDS_FOR_A_LAYER)
        times.append(timed[form])
    in_floats, in_bytes, giving_floats, entering = np.array(times).T
    leaving = np.maximum(giving_floats - in_bytes, 0)

    shares = feeding_shares(network, calibration, layers)
    spared = entering[:, None] * shares + leaving * shares / np.maximum(shares.sum(0), 1e-9)
    return Savings(in_floats - in_bytes - entering - leaving, spared + spared.T)


def feeding_shares(network: Network, calibration: Calibration, layers: Sequence[Layer]) -> Array:
    """For each layer, a row with the share of its input that comes from each other layer in 8 bits."""
    members = calibration.regions.around(layer.output for layer in layers)
    nothing = np.zeros(len(layers))
    shares = {layer.output: row for layer, row in zip(layers, np.eye(len(layers)), strict=True)}
    for node in network.nodes:
        if node.output[0] in members and node.output[0] not in network.layers:
            shares |= dict.fromkeys(
                node.output, np.mean([shares.get(name, nothing) for name in operands(node)], 0)
            )
    return np.array([shares.get(layer.input, nothing) for layer in layers])


def trials(layer: Layer, array: Array, quantization: Quantization) -> list[tuple[ulna.Session, Arrays]]:
    """The layer in floats, in bytes and from bytes to floats, and then the rounding of its input."""
    encoding = quantization.encodings[layer.input]
    # Inside a model Ulna keeps channels last, so ports in that order keep transposes out of the times.
    floats = np.ascontiguousarray(np.moveaxis(array, layer.channel_axis, -1))
    stored = (floats / encoding.scale + encoding.zero_point).clip(0, STEPS).astype(np.uint8)
    inward = [0, array.ndim - 1, *range(1, array.ndim - 1)]
    outward = [0, *range(2, array.ndim), 1]

    def trial(given: Array, has_layer: bool, gives_bytes: bool) -> tuple[ulna.Session, Arrays]:
        value = layer.input
        builder = Builder([value, layer.output])
        if given is stored:
            value = builder.dequantize(value, encoding)
        if has_layer:
            if layer.channel_axis == 1:
                value = builder.add("Transpose", [value], "first", perm=inward)
            builder.layer(layer, value, quantization.weights[layer.output] if given is stored else None)
            value = layer.output
        if gives_bytes:
            value = builder.quantize(value, encoding)
        if has_layer and layer.channel_axis == 1:
            value = builder.add("Transpose", [value], "last", perm=outward)
        port = helper.make_tensor_value_info(
            layer.input, helper.np_dtype_to_tensor_dtype(given.dtype), given.shape
        )
        model = builder.fill(small_model([], [port], [value]))
        return ulna.load(model.SerializeToString(), threads=1), {layer.input: given}

    return [
        trial(floats, has_layer=True, gives_bytes=False),
        trial(stored, has_layer=True, gives_bytes=True),
        trial(stored, has_layer=True, gives_bytes=False),
        trial(floats, has_layer=False, gives_bytes=True),
    ]
