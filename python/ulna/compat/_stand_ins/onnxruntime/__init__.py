"""Ulna, under ONNX Runtime's name."""

import pkgutil

from ulna._onnx_header import ModelMetadata
from ulna.compat._ort.binding import IOBinding
from ulna.compat._ort.environment import (
    VERSION,
    OrtAllocatorType,
    OrtArenaCfg,
    OrtMemoryInfo,
    OrtMemType,
    accept,
    get_available_providers,
    get_build_info,
    get_device,
    get_ep_devices,
    get_version_string,
    has_collective_ops,
    register_execution_provider_library,
    set_default_logger_severity,
    set_global_thread_pool_sizes,
    set_seed,
)
from ulna.compat._ort.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from ulna.compat._ort.session import InferenceSession, NodeArg
from ulna.compat._ort.values import OrtValue

__version__ = VERSION
package_name = "onnxruntime"
cuda_version = ""
get_all_providers = get_available_providers
disable_telemetry_events = enable_telemetry_events = accept
set_default_logger_verbosity = set_default_logger_callback = accept
create_and_register_allocator = create_and_register_allocator_v2 = accept
preload_dlls = accept

# Where the real package is installed too, its modules that do not run models stay importable.
__path__ = pkgutil.extend_path(__path__, __name__)

# Applications name the exceptions through it without importing it.
from onnxruntime import capi  # noqa: E402
