"""Each engine on its best settings for latency, behind one interface.

`infer` is all that is timed. No engine copies its inputs there, and each writes into the outputs of its
first run, or into a pool of its own.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]


class Engine(ABC):
    distribution: ClassVar[str]
    module: ClassVar[str]
    endings: ClassVar[tuple[str, ...]]

    @abstractmethod
    def __init__(self, file: Path, inputs: Arrays, threads: int) -> None: ...

    @abstractmethod
    def infer(self) -> None: ...

    @abstractmethod
    def outputs(self) -> Arrays:
        """The results of the last `infer`."""

    def time_round(self, duration: float) -> Any:
        """Runs for about `duration`, and at least three times, and gives the median seconds.

        The median passes over the first runs, which wake the threads and refill the caches.
        """
        times: list[float] = []
        deadline = time.perf_counter() + duration
        while len(times) < 3 or time.perf_counter() < deadline:
            start = time.perf_counter()
            self.infer()
            times.append(time.perf_counter() - start)
        return statistics.median(times)


class Ulna(Engine):
    distribution = "ulna"
    module = "ulna"
    endings = (".tflite", ".onnx")

    def __init__(self, file: Path, inputs: Arrays, threads: int) -> None:
        import ulna

        self.session = ulna.load(file, threads=threads)
        self.inputs = tuple(inputs)
        self._outputs: list[NDArray[Any]] | None = None

    def infer(self) -> None:
        self._outputs = self.session.run(*self.inputs, out=self._outputs)

    def outputs(self) -> Arrays:
        return self._outputs or []


class LiteRT(Engine):
    """The default resolver applies XNNPACK."""

    distribution = "ai-edge-litert"
    module = "ai_edge_litert.interpreter"
    endings = (".tflite",)

    def __init__(self, file: Path, inputs: Arrays, threads: int, kernels: str = "AUTO") -> None:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        self._interpreter = Interpreter(
            str(file), num_threads=threads, experimental_op_resolver_type=OpResolverType[kernels]
        )
        ports = list(zip(self._interpreter.get_input_details(), inputs, strict=True))
        for port, array in ports:
            if tuple(port["shape"]) != array.shape:
                self._interpreter.resize_tensor_input(port["index"], array.shape)
        self._interpreter.allocate_tensors()
        for port, array in ports:
            self._interpreter.set_tensor(port["index"], array)

    def infer(self) -> None:
        self._interpreter.invoke()

    def outputs(self) -> Arrays:
        return [
            self._interpreter.get_tensor(port["index"]) for port in self._interpreter.get_output_details()
        ]


def onnx_runtime_session(file: Path, threads: int, optimize: bool = True) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimize else levels.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])


class OnnxRuntime(Engine):
    distribution = "onnxruntime"
    module = "onnxruntime"
    endings = (".onnx",)

    def __init__(self, file: Path, inputs: Arrays, threads: int, optimize: bool = True) -> None:
        self._session = onnx_runtime_session(file, threads, optimize)
        self._binding = self._session.io_binding()
        for port, array in zip(self._session.get_inputs(), inputs, strict=True):
            self._binding.bind_cpu_input(port.name, array)
        for port in self._session.get_outputs():
            self._binding.bind_output(port.name)

    def infer(self) -> None:
        self._session.run_with_iobinding(self._binding)

    def outputs(self) -> Arrays:
        return list(self._binding.copy_outputs_to_cpu())


class OpenVINO(Engine):
    distribution = "openvino"
    module = "openvino"
    endings = (".tflite", ".onnx")

    def __init__(self, file: Path, inputs: Arrays, threads: int) -> None:
        import openvino

        core = openvino.Core()
        model = core.read_model(file)
        if model.is_dynamic():
            model.reshape({index: list(array.shape) for index, array in enumerate(inputs)})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            # Its default is bf16 where the CPU has that.
            "INFERENCE_PRECISION_HINT": "f32",
            # Otherwise it uses fewer threads than asked for where they share cores.
            "ENABLE_HYPER_THREADING": True,
        }
        self._request = core.compile_model(model, "CPU", settings).create_infer_request()
        for tensor, array in zip(self._request.input_tensors, inputs, strict=True):
            tensor.data[...] = array

    def infer(self) -> None:
        self._request.infer(share_outputs=True)

    def outputs(self) -> Arrays:
        return [np.array(tensor.data) for tensor in self._request.output_tensors]


def port_names(file: Path) -> tuple[list[str], list[str]]:
    """The names of a model's inputs and of its outputs, in the file's order."""
    if file.suffix.lower() == ".onnx":
        import onnx

        graph = onnx.load(file, load_external_data=False).graph
        weights = {tensor.name for tensor in graph.initializer}
        inputs = [port.name for port in graph.input if port.name not in weights]
        return inputs, [port.name for port in graph.output]
    from ai_edge_litert.interpreter import Interpreter

    model = Interpreter(str(file))
    inputs = [port["name"] for port in model.get_input_details()]
    return inputs, [port["name"] for port in model.get_output_details()]


class MNN(Engine):
    """It loads only its own format, so the file is converted first."""

    distribution = "mnn"
    module = "MNN"
    endings = (".tflite", ".onnx")

    def __init__(self, file: Path, inputs: Arrays, threads: int) -> None:
        from MNN import expr, nn

        # The module's own `thread_num` does not limit its threads. A runtime manager's setting does.
        self._runtime = nn.create_runtime_manager(
            ({"backend": 0, "precision": "normal", "numThread": threads},)
        )
        with tempfile.TemporaryDirectory() as scratch:
            converted = Path(scratch) / "model.mnn"
            self._convert(file, converted)
            self._module = nn.load_module_from_file(
                str(converted), *port_names(file), runtime_manager=self._runtime, shape_mutable=False
            )
        self._inputs = []
        for port, array in zip(self._module.get_info()["inputs"], inputs, strict=True):
            # MNN narrows 64-bit integers, so the values take the type of its port.
            variable = expr.placeholder(list(array.shape), port.data_format, port.dtype)
            variable.write(array.ravel().tolist())
            self._inputs.append(variable)
        self._outputs: list[Any] = []

    @staticmethod
    def _convert(file: Path, converted: Path) -> None:
        # The `mnnconvert` command reports each use to its makers. This function is the converter alone.
        program = "import sys, _tools; _tools.mnnconvert(sys.argv)"
        options = [
            "-f",
            file.suffix[1:].upper(),
            "--modelFile",
            str(file.resolve()),
            "--MNNModel",
            str(converted),
        ]
        # The converter prints to standard output, and leaves files in the current folder.
        done = subprocess.run(
            [sys.executable, "-c", program, *options], cwd=converted.parent, capture_output=True, check=False
        )
        if not converted.exists():
            last_lines = done.stdout.decode(errors="replace").splitlines()[-2:]
            raise RuntimeError(f"its converter says: {' '.join(last_lines)}")

    def infer(self) -> None:
        # The last outputs go back to the pool first, so that this run reuses their memory.
        self._outputs.clear()
        self._outputs = self._module.onForward(self._inputs)
        if not self._outputs:
            raise RuntimeError("it gives no outputs")

    def outputs(self) -> Arrays:
        from MNN import expr

        plain = (expr.convert(x, expr.NCHW) if x.data_format == expr.NC4HW4 else x for x in self._outputs)
        return [np.array(variable.read()) for variable in plain]


PEERS: tuple[type[Engine], ...] = (LiteRT, OnnxRuntime, OpenVINO, MNN)
ENGINES: tuple[type[Engine], ...] = (Ulna, *PEERS)
