"""Evens out the channels of a value between two layers, which has only one scale for all of them.

The first layer multiplies each channel by a factor, and the second divides by it. In floats nothing changes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ulna.quantization._graphs import operator
from ulna.quantization._layer import Layer
from ulna.quantization._network import Network
from ulna.quantization._samples import Array
from ulna.quantization._statistics import STEPS, Channels

#: For these, f(a x) = a f(x) in each channel if a > 0.
HOMOGENEOUS = ("Relu", "LeakyRelu", "MaxPool")
#: A channel that was quiet in calibration may be loud later. So each gets this share of the loudest as room.
HEADROOM = 1 / 8
#: From leaving the channels as they are to giving all the same peak.
STRENGTHS = (0, 0.25, 0.5, 0.75, 1)


def equalize(network: Network, inputs: Mapping[str, Channels]) -> None:
    """`inputs` describes the input of each layer, and is kept in step."""
    readers = network.readers()
    for first in network.layers.values():
        after = readers[first.output]
        while len(after) == 1 and operator(after[0]) in HOMOGENEOUS and len(after[0].output) == 1:
            if after[0].op_type == "MaxPool" and first.channel_axis != 1:
                break
            after = readers[after[0].output[0]]
        seconds = [network.layers[node.output[0]] for node in after if node.output[0] in network.layers]
        if not seconds or len(seconds) != len(after):
            continue
        channels = inputs[seconds[0].output]
        if any(second.channel_axis != first.channel_axis for second in seconds):
            continue
        if not channels.is_finite or not channels.peaks.any():
            continue
        peaks = channels.peaks / channels.peaks.max() + HEADROOM
        factors = min((peaks**-strength for strength in STRENGTHS), key=lambda f: noise(seconds, channels, f))
        first.scale_outputs(factors)
        for second in seconds:
            second.scale_inputs(1 / factors)
            inputs[second.output].scale(factors)


def noise(layers: Sequence[Layer], channels: Channels, factors: Array) -> float:
    """The variance that rounding would add to the layers' results, as a share of the signal's."""
    input_step = (channels.peaks * factors).max() / STEPS
    total = 0.0
    for layer in layers:
        squares = (layer.weights * layer.by_input(1 / factors).astype(np.float32)) ** 2
        variances = layer.by_input(channels.variances * factors**2)
        energy = squares.sum(3, keepdims=True)
        from_inputs = input_step**2 * energy.sum((2, 3))
        from_weights = squares.max((2, 3)) * (2 / STEPS) ** 2 * variances.sum((2, 3)) * squares.shape[3]
        total += (from_inputs + from_weights).sum() / max((energy * variances).sum(), 1e-30)
    return total
