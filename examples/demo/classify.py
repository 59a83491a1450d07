"""Draws a star with NumPy and has the demo's model name it."""

from pathlib import Path

import numpy as np

import ulna

folder = Path(__file__).parent
session = ulna.load(folder / "shapes.tflite")

y, x = np.mgrid[-1:1:32j, -1:1:32j]
points = np.abs(np.arctan2(y, x) * 5 / np.pi % 2 - 1)
star = np.hypot(x, y) * (1 + 1.4 * points) < 0.85
picture = np.where(star[None, :, :, None], [0.9, 0.7, -0.8], [-0.8, -0.6, 0.0]).astype(np.float32)

(scores,) = session.run(picture)
labels = (folder / "labels.txt").read_text().splitlines()
print(f"{labels[scores.argmax()]}: {scores.max():.3f}")
