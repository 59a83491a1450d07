"""Settings for a session and for a run. Those that only tune ONNX Runtime's insides have no effect."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ulna import _native
from ulna.compat._ort.errors import refusal

#: The entries that change what a session computes or writes when they are "1", and why Ulna refuses that.
REFUSED_ENTRIES = {
    "session.set_denormal_as_zero": "it does not flush subnormal numbers",
    "optimization.enable_gelu_approximation": "it computes the GELU that the model asks for",
    "ep.context_enable": "it writes no compiled models",
}


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def entry_in(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"there is no configuration entry {key!r}")
    return entries[key]


# With slots, so that setting an option that does not exist is an error.
@dataclass(slots=True, eq=False)
class SessionOptions:
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _sizes_by_name: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _sizes_by_denotation: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """A stored pickle may be older than some of the fields."""
        SessionOptions.__init__(self)
        for name, value in state[1].items():
            setattr(self, name, value)

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        if key in REFUSED_ENTRIES and value == "1":
            raise refusal(key, REFUSED_ENTRIES[key])
        self._entries[key] = value

    def get_session_config_entry(self, key: str, /) -> str:
        return entry_in(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        self._sizes_by_name[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> None:
        self._sizes_by_denotation[denotation.lower()] = size

    def add_provider(self, provider: str, options: Mapping[str, str], /) -> None:
        """Every model runs on Ulna, whichever providers are named."""

    def set_provider_selection_policy(self, policy: Any, /) -> None:
        """Every model runs on Ulna, whichever providers are preferred."""

    def has_providers(self) -> bool:
        return False

    def register_custom_ops_library(self, path: str, /) -> None:
        raise refusal("register_custom_ops_library", f"{path} is built for ONNX Runtime")

    def add_initializer(self, name: str, value: Any, /) -> None:
        raise refusal("add_initializer", f"the value of {name!r} must be in the model's files")

    def add_external_initializers(self, names: Sequence[str], values: Sequence[Any], /) -> None:
        raise refusal("add_external_initializers", "weights must be in the model's files")

    def add_external_initializers_from_files_in_memory(self, *files: Any) -> None:
        raise refusal("add_external_initializers_from_files_in_memory", "the files must be beside the model")


@dataclass(slots=True, eq=False)
class RunOptions:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _stop: _native.Flag = field(default_factory=_native.Flag, init=False, repr=False)

    @property
    def terminate(self) -> bool:
        """While it is true, the runs that have these options fail, those that have begun included."""
        return self._stop.is_set

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stop.is_set = bool(value)

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str, /) -> str:
        return entry_in(self._entries, key)

    def add_active_adapter(self, adapter: Any, /) -> None:
        raise refusal("add_active_adapter", "it reads no LoRA adapters")
