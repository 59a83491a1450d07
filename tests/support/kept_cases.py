"""Keeps the tests' models, with their inputs, for scripts/list-operators."""

import hashlib
import os
import pickle
from pathlib import Path


def keep_case(format_name, model, feeds):
    """`feeds` are the arguments of `run`. Does nothing unless ULNA_TEST_CASES names a folder."""
    if folder := os.environ.get("ULNA_TEST_CASES"):
        case = pickle.dumps((format_name, model, list(feeds)))
        (Path(folder) / hashlib.sha256(case).hexdigest()).write_bytes(case)


def kept_cases(folder):
    return (pickle.loads(path.read_bytes()) for path in sorted(folder.iterdir()))
