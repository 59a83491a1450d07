"""What ONNX Runtime keeps for the whole process."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any

from ulna import _native
from ulna.compat._ort.errors import refusal

#: The release whose behaviour is followed, and which applications' checks of the version are answered with.
VERSION = "1.32.0"
PROVIDER = "CPUExecutionProvider"


@dataclass
class Environment:
    #: For sessions that do not have threads of their own.
    threads: int = 0
    is_seeded: bool = False


ENVIRONMENT = Environment()


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


@dataclass
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


class OrtArenaCfg:
    """Ulna plans its memory in advance, and has no arena to configure."""

    def __init__(self, *settings: Any) -> None: ...


def get_available_providers() -> list[str]:
    return [PROVIDER]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"Ulna {_native.version}, in the place of ONNX Runtime {VERSION}"


def get_ep_devices() -> list[Any]:
    return []


def has_collective_ops() -> bool:
    return False


def set_default_logger_severity(severity: int, /) -> None:
    """Ulna prints nothing, at any severity."""


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    ENVIRONMENT.threads = intra_op_num_threads


def set_seed(seed: int, /) -> None:
    """From now on a model that draws random numbers is refused, since they would not be ONNX Runtime's."""
    ENVIRONMENT.is_seeded = True


def register_execution_provider_library(registration_name: str, library_path: str) -> None:
    raise refusal("register_execution_provider_library", f"{library_path} is built for ONNX Runtime")


def accept(*arguments: Any, **keywords: Any) -> None:
    """Stands for the calls about telemetry, logs, arenas and CUDA's libraries, of which Ulna has none."""
