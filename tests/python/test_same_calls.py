"""The same calls on the real ONNX Runtime and LiteRT and on Ulna's, which must give the same.

The cases are in same_calls/. Each side runs them in a process of its own, since both go by the same names.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest
from same_calls import litert_cases, onnxruntime_cases
from same_calls.recording import CASES

assert litert_cases and onnxruntime_cases


@pytest.fixture(scope="module")
def outcomes(python, tmp_path_factory):
    def record(*prefix):
        folder = tmp_path_factory.mktemp("calls")
        litert_cases.write_models(folder)
        program = "from same_calls import litert_cases, onnxruntime_cases, recording; recording.record_all()"
        python(
            *prefix,
            "-c",
            f"import sys; sys.path[:0] = [{str(Path(__file__).parent)!r}]; {program}",
            cwd=folder,
        )
        return pickle.loads((folder / "outcomes").read_bytes())

    ours, theirs = record("-m", "ulna.compat"), record()
    assert ours.pop("is_ulna") == [True, True] and theirs.pop("is_ulna") == [False, False]
    return ours, theirs


def assert_same(ours, theirs):
    assert type(ours) is type(theirs), f"{ours!r} is not {theirs!r}"
    if isinstance(theirs, np.ndarray):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)
    elif isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_same(list(ours.values()), list(theirs.values()))
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs), f"{ours!r} is not {theirs!r}"
        for our_item, their_item in zip(ours, theirs, strict=True):
            assert_same(our_item, their_item)
    else:
        assert ours == theirs


@pytest.mark.parametrize("name", CASES)
def test_both_give_the_same(outcomes, name):
    ours, theirs = (side[name] for side in outcomes)
    assert isinstance(theirs, list) and theirs, theirs
    assert isinstance(ours, list), ours
    for position, pair in enumerate(zip(ours, theirs, strict=True)):
        try:
            assert_same(*pair)
        except AssertionError as error:
            raise AssertionError(f"result {position} differs: {error}") from None
