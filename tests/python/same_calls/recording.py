"""A case is a generator of results, which uses whichever engine answers to the import."""

import copy
import os
import pickle
import sys
import traceback
from pathlib import Path

CASES = {}


def case(function):
    CASES[f"{function.__module__.rpartition('.')[2].removesuffix('_cases')}_{function.__name__}"] = function
    return function


def failure(function, *arguments, **keywords):
    """The name of the exception's class, and the built-in classes that would catch it."""
    try:
        function(*arguments, **keywords)
    except Exception as error:
        builtins = [
            kind.__name__ for kind in (ValueError, RuntimeError, TypeError) if isinstance(error, kind)
        ]
        return type(error).__name__, builtins
    raise AssertionError("the call did not fail")


def record_all():
    # The real engines log some failures as well as raising them.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    engines = [sys.modules[name] for name in ("onnxruntime", "ai_edge_litert")]
    outcomes = {"is_ulna": ["Ulna" in (engine.__doc__ or "") for engine in engines]}
    for name, function in CASES.items():
        try:
            outcomes[name] = list(map(copy.deepcopy, function()))
        except Exception:
            outcomes[name] = traceback.format_exc()
    Path("outcomes").write_bytes(pickle.dumps(outcomes))
