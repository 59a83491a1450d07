"""Trains the demo's model, which names the shape in a picture, on pictures that it draws itself.

Writes shapes.tflite, labels.txt and star.png beside this file. Run it with scripts/with-frameworks.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from PIL import Image, ImageDraw

SIZE = 32
Outline = list[tuple[float, float]]


def polar(radii: list[float]) -> Outline:
    """Points at equal angles around the origin."""
    step = 2 * math.pi / len(radii)
    return [(radius * math.sin(i * step), -radius * math.cos(i * step)) for i, radius in enumerate(radii)]


def curve(point: Callable[[float], tuple[float, float]]) -> Outline:
    return [point(2 * math.pi * i / 48) for i in range(48)]


def heart(t: float) -> tuple[float, float]:
    return math.sin(t) ** 3, -(13 * math.cos(t) - 5 * math.cos(2 * t) - 2 * math.cos(3 * t)) / 16


ARM = [(-0.3, -1.0), (0.3, -1.0), (0.3, -0.3)]
SHAPES: dict[str, Outline] = {
    "circle": polar([0.9] * 48),
    "triangle": polar([1.0] * 3),
    "square": polar([1.0] * 4),
    "star": polar([1.0, 0.42] * 5),
    "cross": [(x * c - y * s, x * s + y * c) for c, s in ((1, 0), (0, 1), (-1, 0), (0, -1)) for x, y in ARM],
    "heart": curve(heart),
}


def draw(outline: Outline, size: int, rng: np.random.Generator) -> Image.Image:
    """The shape at a random place, size, angle and colour, on a blotchy ground."""
    ground = rng.integers(0, 256, 3)
    ink = (ground + rng.integers(80, 176, 3)) % 256
    blotches = np.clip(ground + rng.normal(0, 14, (4, 4, 3)), 0, 255).astype(np.uint8)
    picture = Image.fromarray(blotches).resize((size, size), Image.Resampling.BICUBIC)
    radius = rng.uniform(0.27, 0.46) * size
    left, top = rng.uniform(radius, size - radius, 2)
    angle = rng.uniform(0, 2 * math.pi)
    c, s = radius * math.cos(angle), radius * math.sin(angle)
    points = [(left + x * c - y * s, top + x * s + y * c) for x, y in outline]
    ImageDraw.Draw(picture).polygon(points, fill=tuple(ink.tolist()))
    return picture


def dataset(count: int, rng: np.random.Generator) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Pictures scaled to [-1, 1], as `ulna run` does by default, and their classes."""
    outlines = list(SHAPES.values())
    classes = rng.integers(0, len(outlines), count)
    pictures = [
        draw(outlines[c], 3 * SIZE, rng).resize((SIZE, SIZE), Image.Resampling.BILINEAR) for c in classes
    ]
    return np.asarray(pictures, np.float32) / 127.5 - 1, classes


def network() -> Any:
    layers = keras.layers

    def normalised(x: Any) -> Any:
        return layers.ReLU(6)(layers.BatchNormalization(momentum=0.9)(x))

    picture = keras.Input((SIZE, SIZE, 3), name="picture")
    x = normalised(layers.Conv2D(16, 3, 2, padding="same", use_bias=False)(picture))
    x = normalised(layers.Conv2D(32, 3, 2, padding="same", use_bias=False)(x))
    for channels, stride in ((48, 1), (64, 2)):
        x = normalised(layers.DepthwiseConv2D(3, stride, padding="same", use_bias=False)(x))
        x = normalised(layers.Conv2D(channels, 1, use_bias=False)(x))
    x = layers.GlobalAveragePooling2D()(x)
    return keras.Model(picture, layers.Dense(len(SHAPES), activation="softmax")(x))


def main() -> None:
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    pictures, classes = dataset(16000, rng)
    epochs, batch = 10, 64
    model = network()
    rate = keras.optimizers.schedules.CosineDecay(8e-3, epochs * len(classes) // batch)
    model.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(pictures, classes, batch, epochs, validation_data=dataset(1000, rng), verbose=2)

    folder = Path(__file__).parent
    signature = [tf.TensorSpec((1, SIZE, SIZE, 3), name="picture")]
    function = tf.function(lambda picture: model(picture, training=False), input_signature=signature)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()])
    (folder / "shapes.tflite").write_bytes(converter.convert())
    (folder / "labels.txt").write_text("".join(f"{name}\n" for name in SHAPES))
    star = draw(SHAPES["star"], 640, np.random.default_rng(3))
    star.resize((160, 160), Image.Resampling.LANCZOS).save(folder / "star.png", optimize=True)


if __name__ == "__main__":
    main()
