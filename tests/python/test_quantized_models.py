"""Real models keep the quantizer's promise on pictures that it never saw."""

import shutil

import numpy as np
import pytest

import ulna
from bench.quantizer.cases import CALIBRATION, CASES, UNSEEN
from bench.quantizer.errors import in_onnx_runtime, in_ulna, relative_error, worst_error
from bench.quantizer.peer import quantize_static
from counted_time import counted_time

pytestmark = pytest.mark.full

# The confidence of each box or pixel, and the threshold, as the detector's own demo has them.
DETECTORS = {
    "FastestDet": (lambda maps: maps[:, :, 0] ** 0.6 * maps[:, :, 5:].max(2) ** 0.4, 0.65),
    "YuNet": (lambda *maps: np.sqrt(np.concatenate(maps[:3], 2) * np.concatenate(maps[3:6], 2)), 0.6),
    "PP-OCR": (lambda probabilities: probabilities, 0.3),
}
# Objectness, boxes and classes.
FASTESTDET_PARTS = np.s_[:, :1], np.s_[:, 1:5], np.s_[:, 5:]


def assert_same_faces(one, other):
    """UltraFace gives many boxes for a face. Each clear one must overlap one of the other model's."""
    count = 0
    for scores, boxes, other_scores, other_boxes in zip(*one, *other, strict=True):
        found = other_boxes[other_scores[..., 1] > 0.7]
        for box in boxes[scores[..., 1] > 0.8]:
            shared = (np.minimum(found[:, 2:], box[2:]) - np.maximum(found[:, :2], box[:2])).clip(0).prod(1)
            areas = (found[:, 2:] - found[:, :2]).prod(1) + (box[2:] - box[:2]).prod()
            assert (shared / (areas - shared) > 0.5).any(), scores[..., 1].max()
            count += 1
    assert count >= 3


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_model(case, test_data, tmp_path, monkeypatch):
    monkeypatch.setattr("ulna.quantization._timing.measure", counted_time)
    model = shutil.copyfile(case.path(), tmp_path / "float.onnx")
    ours, theirs = tmp_path / "ours.onnx", tmp_path / "theirs.onnx"
    samples, unseen = list(case.samples(60, CALIBRATION)), list(case.samples(40, UNSEEN))
    assert ulna.quantization.quantize(model, samples, ours, threads=1).written
    quantize_static(model, samples, theirs)
    expected = in_onnx_runtime(model, unseen)
    their_error = worst_error(in_onnx_runtime(theirs, unseen), expected)

    for actual in (in_ulna(ours, unseen), in_onnx_runtime(ours, unseen)):
        assert worst_error(actual, expected) < min(0.05, their_error)
        for part in FASTESTDET_PARTS if case.name == "FastestDet" else ():
            assert relative_error(*([array[part] for array in side[0]] for side in (actual, expected))) < 0.05
        if case.name == "UltraFace":
            assert_same_faces(expected, actual)
            assert_same_faces(actual, expected)
        if case.name in DETECTORS:
            confidence, threshold = DETECTORS[case.name]
            found, wanted = (confidence(*map(np.array, side)) for side in (actual, expected))
            # What lies near the threshold may fall on either side.
            for one, other in ((wanted, found), (found, wanted)):
                is_clear = one > threshold + 0.1
                assert is_clear.sum() >= 3 and (other[is_clear] > threshold).mean() > 0.99
