"""Runs the float network on the calibration samples, and derives the encodings and the 8-bit weights."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import ulna
from ulna.quantization._equalization import equalize
from ulna.quantization._network import Network
from ulna.quantization._progress import Progress
from ulna.quantization._regions import Regions
from ulna.quantization._samples import Arrays, Samples
from ulna.quantization._statistics import Channels, Encoding, Histogram
from ulna.quantization._weights import quantize_weights
from ulna.quantization._writer import Quantization, write


@dataclass(frozen=True)
class Calibration:
    #: Has weights for each layer whose input was always finite.
    quantization: Quantization
    regions: Regions


def observe(
    network: Network, values: Iterable[str], feeds: Iterable[Arrays], threads: int
) -> Iterator[Arrays]:
    """These values of the float network, for each feed."""
    names = list(dict.fromkeys(values))
    session = ulna.load(write(network, outputs=names).SerializeToString(), threads=threads)
    for feed in feeds:
        yield dict(zip(names, session.run(feed), strict=True))


def calibrate(network: Network, samples: Samples, threads: int, progress: Progress) -> Calibration:
    """Also equalizes the network."""

    def observed(values: Iterable[str], doing: str) -> Iterator[Arrays]:
        feeds = (samples.spool[offset] for offset in progress.over(samples.calibration, doing))
        return observe(network, values, feeds, threads)

    layers = network.layers
    inputs = {
        name: Channels(layer.weights.shape[0] * layer.weights.shape[2]) for name, layer in layers.items()
    }
    for arrays in observed((layer.input for layer in layers.values()), "Measuring channels on samples"):
        for name, layer in layers.items():
            inputs[name].add(arrays[layer.input], layer.channel_axis)
    equalize(network, inputs)

    regions = Regions(network)
    histograms = {name: Histogram() for name in regions.rounded(regions.around(layers))}
    for arrays in observed(histograms, "Measuring ranges on samples"):
        for name, histogram in histograms.items():
            histogram.add(arrays[name])

    regions = Regions(network, {name for name, histogram in histograms.items() if not histogram.is_finite})
    bounded = [name for name in layers if inputs[name].is_finite]
    encodings: dict[str, Encoding] = {}
    for group in regions.sharing_encodings(regions.around(bounded)):
        lows, highs = zip(*(histograms[name].safe_range() for name in group), strict=True)
        encodings |= dict.fromkeys(group, Encoding.spanning(min(lows), max(highs)))
    weights = {
        name: quantize_weights(layers[name], encodings[layers[name].input], inputs[name].means)
        for name in bounded
    }
    return Calibration(Quantization(encodings, weights), regions)
