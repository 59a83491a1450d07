"""Times Ulna beside LiteRT, ONNX Runtime and OpenVINO. Run it through scripts/bench."""

import os
import sys

# No peer may report home. OpenVINO falls back to a stub when its telemetry package cannot be imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
