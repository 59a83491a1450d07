"""The models, and crops of scikit-image's photos to feed them."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench.catalogue import ROOT
from bench.quantizer.resnet import resnet18

SHARED = Path(os.environ.get("ULNA_TEST_DATA", ROOT.parent / "shared")) / "models"
SCENES = ("astronaut.png", "camera.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg")
OTHERS = ("coins.png", "ihc.png", "page.png", "text.png")
#: The same seeds give the same crops.
CALIBRATION, UNSEEN = 1, 2


def packaged(name: str) -> Path:
    """A file of a package in requirements/quantizer.txt."""
    for path in ROOT.glob(f".venv-quantizer/lib/*/site-packages/{name}"):
        return path
    raise FileNotFoundError(
        f"{name} is missing; scripts/bench --quantizer and scripts/test --full install it"
    )


@functools.cache
def photo(name: str) -> Image.Image:
    return Image.open(packaged(f"skimage/data/{name}")).convert("RGB")


@dataclass(frozen=True)
class Case:
    name: str
    path: Callable[[], Path]
    input: str
    #: Width and height.
    size: tuple[int, int]
    mean: float | tuple[float, ...]
    std: float | tuple[float, ...]
    is_bgr: bool = False

    def samples(self, count: int, seed: int) -> Iterator[dict[str, NDArray[np.float32]]]:
        rng = np.random.default_rng(seed)
        names = SCENES + OTHERS
        for index in range(count):
            whole = photo(names[index % len(names)])
            extent = whole.size * rng.uniform(0.5, 1, 2)
            corner = (whole.size - extent) * rng.uniform(0, 1, 2)
            (left, top), (right, bottom) = corner, corner + extent
            crop = whole.resize(self.size, Image.Resampling.BILINEAR, (left, top, right, bottom))
            pixels = np.asarray(crop)[..., :: -1 if self.is_bgr else 1]
            values = (pixels - np.array(self.mean)) / np.array(self.std)
            yield {self.input: np.ascontiguousarray(values.transpose(2, 0, 1)[None], np.float32)}


def text_detector() -> Path:
    return packaged("rapidocr/models/PP-OCRv6_det_small.onnx")


RESNET = Case("ResNet-18", resnet18, "image", (224, 224), (123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
CASES = (
    Case("FastestDet", lambda: SHARED / "fastestdet_coco.onnx", "input.1", (352, 352), 0, 255, is_bgr=True),
    Case("UltraFace", lambda: SHARED / "ultraface_rfb_320.onnx", "input", (320, 240), 127, 128),
    Case("YuNet", lambda: SHARED / "yunet_n_dynamic.onnx", "input", (320, 320), 0, 1, is_bgr=True),
    Case("PP-OCR", text_detector, "x", (256, 256), 127.5, 127.5, is_bgr=True),
    RESNET,
)
