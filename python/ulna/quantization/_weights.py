"""Rounds a layer's weights to 8 bits by channel, and corrects its bias for what that changes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ulna.quantization._layer import Layer
from ulna.quantization._samples import Array
from ulna.quantization._statistics import Encoding

LARGEST_WEIGHT = 127
#: In steps of the sums. It leaves room in 32 bits for the products.
LARGEST_BIAS = 2**28


@dataclass(frozen=True)
class IntegerWeights:
    #: In the operator's own order.
    weights: Array
    scales: Array
    #: In steps of `bias_scales`, which are those of the sums.
    bias: Array
    bias_scales: Array


def quantize_weights(layer: Layer, input_encoding: Encoding, input_means: Array) -> IntegerWeights:
    scales = np.abs(layer.weights).max((2, 3)).ravel() / LARGEST_WEIGHT
    # A channel whose weights have all but vanished still has to hold its bias.
    least = np.maximum(np.abs(layer.bias.astype(np.float64)) / LARGEST_BIAS, 1e-30) / input_encoding.scale
    scales = np.maximum(scales, np.maximum(least, 1e-30)).astype(np.float32)
    exact = layer.weights / layer.by_output(scales)
    steps = round_keeping_sums(exact)
    bias = layer.bias + layer.response(exact - steps, input_means) * scales
    bias_scales = scales * input_encoding.scale
    stored = np.ascontiguousarray(layer.as_stored(steps), np.int8)
    return IntegerWeights(stored, scales, np.rint(bias / bias_scales).astype(np.int32), bias_scales)


def round_keeping_sums(exact: Array) -> Array:
    """Rounds so that the errors along the last axis add up to at most half a step.

    The taps of a filter see neighbouring inputs, which are alike, so errors that cancel do little harm. The
    taps that are nearest to a tie are the ones that get rounded the other way.
    """
    steps: Array = np.rint(exact)
    if exact.shape[-1] > 1:
        missing = np.rint((exact - steps).sum(-1, keepdims=True))
        direction = np.sign(missing)
        places = ((steps - exact) * direction).argsort(-1).argsort(-1)
        steps += direction * (places < np.abs(missing))
    return steps.clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)
