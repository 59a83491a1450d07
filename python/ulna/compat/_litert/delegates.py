"""Arm NN's delegate, which here only chooses Ulna's backends."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from ulna import _native
from ulna._types import Error

KNOWN_LIBRARIES = re.compile(r"lib(armnnDelegate|armnnOpaqueDelegate|ulna_delegate)\.so[.\d]*")


class RefusedDelegate(OSError, ValueError):
    """LiteRT raises the first for a library that is missing and the second for one that fails to start.

    An application that can do without its delegate catches one of them.
    """


class Delegate:
    def __init__(self, library: str | os.PathLike[str], options: Mapping[str, Any] | None = None) -> None:
        if not KNOWN_LIBRARIES.fullmatch(os.path.basename(library)):
            raise RefusedDelegate(
                f"Ulna cannot use the delegate {os.fspath(library)}; it stands in only for Arm NN's"
            )
        try:
            #: Keywords for `ulna.load`.
            self._keywords = _native.delegate_keywords(
                {str(key): str(value) for key, value in (options or {}).items()}
            )
        except Error as error:
            raise ValueError(f"{os.fspath(library)}: {error}") from None


def load_delegate(library: str | os.PathLike[str], options: Mapping[str, Any] | None = None) -> Delegate:
    return Delegate(library, options)
