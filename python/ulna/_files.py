from __future__ import annotations

import os
import uuid
from pathlib import Path


def write_by_rename(path: str | os.PathLike[str], content: bytes) -> None:
    """Leaves what was there if it fails."""
    target = Path(path)
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(content)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
