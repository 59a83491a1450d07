"""Draws boxes around the objects in a picture, with an SSD model such as TensorFlow's COCO SSD MobileNet.

python detect.py ssd_mobilenet.tflite labels.txt street.jpg boxes.png
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import ulna

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="gives boxes, classes, scores and their count, in that order")
parser.add_argument("labels", type=Path, help="a line for each class")
parser.add_argument("picture")
parser.add_argument("output")
parser.add_argument("--threshold", type=float, default=0.5)
arguments = parser.parse_args()

session = ulna.load(arguments.model)
(port,) = session.inputs
_, height, width, _ = port.shape or ()
picture = ImageOps.exif_transpose(Image.open(arguments.picture)).convert("RGB")
pixels = np.asarray(picture.resize((width or 300, height or 300), Image.Resampling.BILINEAR))[None]
if port.dtype == np.float32:
    pixels = pixels.astype(np.float32) / 127.5 - 1

boxes, classes, scores, count = (output[0] for output in session.run(pixels))

labels = arguments.labels.read_text("utf-8-sig").splitlines()
# TensorFlow's labelmap.txt starts with this for the background, which the model does not count.
if labels[0] == "???":
    del labels[0]
drawing = ImageDraw.Draw(picture)
for i in np.flatnonzero(scores[: int(count)] >= arguments.threshold):
    top, left, bottom, right = (boxes[i].clip(0, 1) * np.tile(picture.size[::-1], 2)).round().astype(int)
    caption = f"{labels[int(classes[i])]} {scores[i]:.2f}"
    drawing.rectangle((left, top, right, bottom), outline="lime", width=3)
    drawing.text((left + 6, top + 4), caption, fill="lime", stroke_width=1, stroke_fill="black")
    print(f"{caption} from ({left}, {top}) to ({right}, {bottom})")
picture.save(arguments.output)
