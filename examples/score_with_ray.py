"""Classifies a folder of pictures on a Ray cluster, and writes the results as CSV files.

pip install "ray[data]" pillow
python score_with_ray.py mobilenet.tflite labels.txt pictures/ scores/ --workers 2

It joins the cluster that RAY_ADDRESS names, or starts one here. The model travels inside the pickled session,
so other machines need only Ulna and the two folders. It must take [1, height, width, 3] as MobileNet does:
floats from -1 to 1, or bytes.
"""

import argparse
import io
from pathlib import Path
from typing import Any

import numpy as np
import ray.data
from PIL import Image, ImageOps

import ulna


class Classifier:
    """Each worker makes one, and so loads the model once."""

    def __init__(self, session: ulna.Session, labels: list[str]) -> None:
        self.session = session
        self.labels = labels
        (self.input,) = session.inputs
        (self.output,) = session.outputs

    def __call__(self, file: dict[str, Any]) -> dict[str, Any]:
        try:
            picture = ImageOps.exif_transpose(Image.open(io.BytesIO(file["bytes"]))).convert("RGB")
        except OSError:
            # One damaged file should not end a long job.
            return {"path": file["path"], "label": "(unreadable)", "score": 0.0}
        _, height, width, _ = self.input.shape or ()
        pixels = np.asarray(picture.resize((width or 224, height or 224), Image.Resampling.BILINEAR))[None]
        if self.input.dtype == np.float32:
            pixels = pixels.astype(np.float32) / 127.5 - 1
        (scores,) = self.session.run(pixels)
        score = float(scores.max())
        if self.output.scales:
            score = (score - self.output.zero_points[0]) * self.output.scales[0]
        return {"path": file["path"], "label": self.labels[scores.argmax()], "score": score}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("labels", type=Path, help="a line for each class")
    parser.add_argument("pictures", help="a folder, or a URL such as s3://bucket/pictures")
    parser.add_argument("scores", help="the same, for the results")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()

    # One thread, since Ray gives each worker one CPU.
    session = ulna.load(arguments.model, threads=1)
    labels = arguments.labels.read_text("utf-8-sig").rstrip().splitlines()
    if session.outputs[0].shape not in [(1, len(labels)), (None, len(labels))]:
        parser.error(f"there are {len(labels)} labels, but the scores have shape {session.outputs[0].shape}")
    files = ray.data.read_binary_files(
        arguments.pictures, include_paths=True, file_extensions=["bmp", "jpeg", "jpg", "png", "webp"]
    )
    files.map(
        Classifier,
        fn_constructor_args=(session, labels),
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
    ).write_csv(arguments.scores)


if __name__ == "__main__":
    main()
