"""Each engine on its best settings for latency, behind one interface.

`infer` is all that is timed. No engine copies its inputs there, and each writes into the outputs of its
first run.
"""

from __future__ import annotations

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


class OnnxRuntime(Engine):
    distribution = "onnxruntime"
    module = "onnxruntime"
    endings = (".onnx",)

    def __init__(self, file: Path, inputs: Arrays, threads: int, optimize: bool = True) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 3
        levels = onnxruntime.GraphOptimizationLevel
        options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimize else levels.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])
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


PEERS: tuple[type[Engine], ...] = (LiteRT, OnnxRuntime, OpenVINO)
ENGINES: tuple[type[Engine], ...] = (Ulna, *PEERS)
