"""The calls of PyArmNN that parse a model and run it.

import ulna.compat.pyarmnn as ann

Failures are RuntimeError or ValueError, as there. docs/migrating-from-armnn.md says what differs.
"""

from __future__ import annotations

import functools
import itertools
import math
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

import ulna

ARMNN_VERSION = "34.0.0"

DataType_Float16 = 0
DataType_Float32 = 1
DataType_QAsymmU8 = 2
DataType_Signed32 = 3
DataType_Boolean = 4
DataType_QSymmS16 = 5
DataType_QSymmS8 = 6
DataType_QAsymmS8 = 7
DataType_Signed64 = 9
ShapeInferenceMethod_ValidateOnly = 0
ShapeInferenceMethod_InferAndValidate = 1

_NUMPY_TYPES = {
    DataType_Float16: "float16",
    DataType_Float32: "float32",
    DataType_QAsymmU8: "uint8",
    DataType_Signed32: "int32",
    DataType_Boolean: "bool",
    DataType_QSymmS16: "int16",
    DataType_QSymmS8: "int8",
    DataType_QAsymmS8: "int8",
    DataType_Signed64: "int64",
}
_DATA_TYPES = {name: data_type for data_type, name in _NUMPY_TYPES.items()}
_BACKENDS = {
    "CpuRef": "reference",
    "CpuAcc": "cpu",
    "GpuAcc": "opencl",
    "GpuFsa": "opencl",
    "TosaRef": "tosa",
}
# An ONNX model of one Relu on one float.
_TRIAL = (
    b'\x08\x08B\x02\x10\r:$\n\x0c\n\x01x\x12\x01y"\x04Relu'
    b"Z\x0f\n\x01x\x12\n\n\x08\x08\x01\x12\x04\n\x02\x08\x01b\x03\n\x01y"
)


def GetVersion() -> str:
    return ARMNN_VERSION


def _no_effect(option: str, reason: str) -> str:
    message = f"{option} has no effect: {reason}"
    warnings.warn(message, stacklevel=3)
    return message


# ---- Tensors


class TensorShape(tuple[int, ...]):
    def GetNumDimensions(self) -> int:
        return len(self)

    def GetNumElements(self) -> int:
        return math.prod(self)


class TensorInfo:
    def __init__(
        self,
        shape: Iterable[int] | TensorInfo = (),
        data_type: int = DataType_Float32,
        scale: float = 1.0,
        offset: int = 0,
        constant: bool = False,
    ) -> None:
        self._type, self._scale, self._offset, self._constant = data_type, scale, offset, constant
        if isinstance(shape, TensorInfo):
            vars(self).update(vars(shape))
        else:
            self._shape = TensorShape(shape)

    def GetShape(self) -> TensorShape:
        return self._shape

    def GetNumDimensions(self) -> int:
        return len(self._shape)

    def GetNumElements(self) -> int:
        return self._shape.GetNumElements()

    def GetNumBytes(self) -> int:
        return self.GetNumElements() * np.dtype(_NUMPY_TYPES[self._type]).itemsize

    def GetDataType(self) -> int:
        return self._type

    def GetQuantizationScale(self) -> float:
        return self._scale

    def GetQuantizationOffset(self) -> int:
        return self._offset

    def IsQuantized(self) -> bool:
        return _NUMPY_TYPES[self._type] in ("uint8", "int8", "int16")

    def IsConstant(self) -> bool:
        return self._constant

    def SetConstant(self, constant: bool = True) -> None:
        self._constant = constant

    def __repr__(self) -> str:
        dtype = _NUMPY_TYPES[self._type]
        return f"TensorInfo({self._shape}, {dtype}, scale={self._scale}, offset={self._offset})"


Binding = tuple[int, TensorInfo]


class Tensor:
    """Holds zeros, or else `data`, which must have the type and as many elements."""

    def __init__(self, info: TensorInfo, data: ArrayLike | None = None) -> None:
        dtype = np.dtype(_NUMPY_TYPES[info.GetDataType()])
        array = np.zeros(info.GetShape(), dtype) if data is None else np.ascontiguousarray(data)
        if array.dtype != dtype:
            raise TypeError(f"the data is {array.dtype}, but the tensor is {info}")
        if array.size != info.GetNumElements():
            raise ValueError(f"the data has {array.size} elements, but the tensor is {info}")
        self._info, self._array = info, array.reshape(-1)

    def GetInfo(self) -> TensorInfo:
        return self._info

    def GetShape(self) -> TensorShape:
        return self._info.GetShape()

    def GetDataType(self) -> int:
        return self._info.GetDataType()

    def GetNumElements(self) -> int:
        return self._array.size

    def GetNumBytes(self) -> int:
        return self._array.nbytes

    def get_memory_area(self) -> NDArray[Any]:
        """The elements, flat, and not copied."""
        return self._array


class ConstTensor(Tensor):
    pass


Tensors = Sequence[tuple[int, Tensor]]


def make_input_tensors(
    bindings: Sequence[Binding], data: Sequence[ArrayLike]
) -> list[tuple[int, ConstTensor]]:
    return [(id_, ConstTensor(info, array)) for (id_, info), array in zip(bindings, data, strict=True)]


def make_output_tensors(bindings: Sequence[Binding]) -> list[tuple[int, Tensor]]:
    return [(id_, Tensor(info)) for id_, info in bindings]


def workload_tensors_to_ndarray(tensors: Tensors) -> list[NDArray[Any]]:
    return [tensor.get_memory_area().reshape(tensor.GetShape()) for _, tensor in tensors]


def quantize(value: float, scale: float, offset: int, target_dtype: str) -> int:
    """Halves round away from zero."""
    steps = float(np.float32(value) / np.float32(scale))
    limits = np.iinfo(target_dtype)
    return int(np.clip(math.copysign(np.floor(abs(steps) + 0.5), steps) + offset, limits.min, limits.max))


def dequantize(value: int, scale: float, offset: int, from_dtype: str) -> float:
    return float(np.float32(int(value) - offset) * np.float32(scale))


# ---- Parsers


def _bindings(ports: Sequence[ulna.Port], shapes: Sequence[Sequence[int]]) -> dict[str, Binding]:
    bindings = {}
    for id_, (port, shape) in enumerate(zip(ports, shapes, strict=True)):
        if port.dtype.name not in _DATA_TYPES:
            raise RuntimeError(f"'{port.name}' is {port.dtype}, which Arm NN does not have")
        scale, offset = (port.scales[0], port.zero_points[0]) if port.scales else (1.0, 0)
        info = TensorInfo(shape, _DATA_TYPES[port.dtype.name], scale, offset)
        bindings[port.name] = (id_, info)
    return bindings


def _fixed_shape(port: ulna.Port) -> list[int]:
    """An open batch becomes 1."""
    if port.shape is None or None in port.shape[1:]:
        raise RuntimeError(f"input '{port.name}' has the open shape {port.shape}; ulna.load runs such models")
    return [1 if size is None else size for size in port.shape]


class INetwork:
    def __init__(self, model: str | bytes) -> None:
        self.model = model
        try:
            session = ulna.load(model)
            self.inputs = _bindings(session.inputs, [_fixed_shape(port) for port in session.inputs])
            shapes: list[Any] = [port.shape for port in session.outputs]
            if any(shape is None or None in shape for shape in shapes):
                zeros = workload_tensors_to_ndarray(make_output_tensors(list(self.inputs.values())))
                shapes = [output.shape for output in session.run(*zeros)]
        except ulna.Error as error:
            raise RuntimeError(str(error)) from error
        self.outputs = _bindings(session.outputs, shapes)


class _Parser:
    _network: INetwork | None = None

    def CreateNetworkFromBinaryFile(self, path: str | os.PathLike[str]) -> INetwork:
        self._network = INetwork(os.fspath(path))
        return self._network

    def _bindings(self, side: Literal["inputs", "outputs"], subgraph: int = 0) -> dict[str, Binding]:
        if self._network is None or subgraph != 0:
            raise RuntimeError(f"there is no subgraph {subgraph}")
        return self._network.inputs if side == "inputs" else self._network.outputs

    def _binding(self, side: Literal["inputs", "outputs"], name: str, subgraph: int = 0) -> Binding:
        bindings = self._bindings(side, subgraph)
        if name not in bindings:
            raise RuntimeError(f"'{name}' is none of the {side}, which are {list(bindings)}")
        return bindings[name]


class _SubgraphParser(_Parser):
    def GetNetworkInputBindingInfo(self, subgraph: int, name: str) -> Binding:
        return self._binding("inputs", name, subgraph)

    def GetNetworkOutputBindingInfo(self, subgraph: int, name: str) -> Binding:
        return self._binding("outputs", name, subgraph)


@dataclass
class TfLiteParserOptions:
    """Shapes are always inferred, and dimensions of 1 always allowed."""

    m_AllowExpandedDims: bool = False
    m_InferAndValidate: bool = False


class ITfLiteParser(_SubgraphParser):
    def __init__(self, options: TfLiteParserOptions | None = None) -> None:
        pass

    def GetSubgraphCount(self) -> int:
        return int(self._network is not None)

    def GetSubgraphInputTensorNames(self, subgraph: int) -> tuple[str, ...]:
        return tuple(self._bindings("inputs", subgraph))

    def GetSubgraphOutputTensorNames(self, subgraph: int) -> tuple[str, ...]:
        return tuple(self._bindings("outputs", subgraph))


class IOnnxParser(_Parser):
    def GetNetworkInputBindingInfo(self, name: str) -> Binding:
        return self._binding("inputs", name)

    def GetNetworkOutputBindingInfo(self, name: str) -> Binding:
        return self._binding("outputs", name)


class IDeserializer(_SubgraphParser):
    def CreateNetworkFromBinary(self, path: str | os.PathLike[str]) -> INetwork:
        return self.CreateNetworkFromBinaryFile(path)


# ---- Options


class BackendId(str):
    def Get(self) -> str:
        return str(self)

    def IsCpuRef(self) -> bool:
        return self == "CpuRef"


@dataclass
class BackendOption:
    name: str
    value: bool | int | float | str


@dataclass
class BackendOptions:
    backend: BackendId
    options: list[BackendOption] = field(default_factory=list)

    def AddOption(self, option: BackendOption) -> None:
        self.options.append(option)


@dataclass(slots=True)
class OptimizerOptions:
    m_ReduceFp32ToFp16: bool = False
    m_Debug: bool = False
    m_ReduceFp32ToBf16: bool = False
    m_shapeInferenceMethod: int = ShapeInferenceMethod_ValidateOnly
    m_ImportEnabled: bool = False
    m_ModelOptions: Sequence[BackendOptions] = ()
    m_ExportEnabled: bool = False


@dataclass(slots=True)
class CreationOptions:
    m_GpuAccTunedParameters: object = None
    m_EnableGpuProfiling: bool = False
    m_DynamicBackendsPath: str = ""


# ---- Running


@functools.cache
def _obstacle_to(backend: str) -> str:
    """Why it cannot run here, if so. One that lacks its device still starts, and then declines every node."""
    if backend not in _BACKENDS:
        return "Ulna does not have it"
    try:
        ulna.load(_TRIAL, backends=[_BACKENDS[backend]], strict=True)
    except ulna.Error as error:
        return str(error)
    return ""


class IDeviceSpec:
    def GetSupportedBackends(self) -> set[BackendId]:
        return {BackendId(name) for name in _BACKENDS if not _obstacle_to(name)}


@dataclass
class IOptimizedNetwork:
    network: INetwork
    session: ulna.Session


def Optimize(
    network: INetwork,
    preferences: Sequence[str],
    device: IDeviceSpec,
    options: OptimizerOptions | None = None,
) -> tuple[IOptimizedNetwork, tuple[str, ...]]:
    """Also gives the warnings."""
    options = options or OptimizerOptions()
    if options.m_ReduceFp32ToBf16:
        raise RuntimeError("m_ReduceFp32ToBf16 is refused, as it is by Arm NN")
    messages = [_no_effect("m_Debug", "use the C++ API, or ExecuteNetwork -p")] if options.m_Debug else []
    threads = 0
    for option in itertools.chain.from_iterable(group.options for group in options.m_ModelOptions):
        if option.name == "NumberOfThreads" and type(option.value) is int:
            threads = option.value
        else:
            messages.append(_no_effect(f"{option.name}={option.value}", "Ulna has no such option here"))

    backends = []
    for name in preferences:
        if obstacle := _obstacle_to(name):
            messages.append(_no_effect(f"the backend {name}", obstacle))
        else:
            backends.append(_BACKENDS[name])
    if not backends:
        raise RuntimeError(f"none of the preferred backends is available: {'; '.join(messages)}")
    try:
        session = ulna.load(
            network.model,
            backends=list(dict.fromkeys(backends)),
            threads=threads,
            precision="fp16" if options.m_ReduceFp32ToFp16 else "fp32",
        )
    except ulna.Error as error:
        raise RuntimeError(str(error)) from error
    return IOptimizedNetwork(network, session), tuple(messages)


class IRuntime:
    def __init__(self, options: CreationOptions) -> None:
        for name in ("m_GpuAccTunedParameters", "m_EnableGpuProfiling", "m_DynamicBackendsPath"):
            if getattr(options, name):
                _no_effect(name, "Ulna has no such option here")
        self._networks: dict[int, IOptimizedNetwork] = {}
        self._ids = itertools.count()

    def GetDeviceSpec(self) -> IDeviceSpec:
        return IDeviceSpec()

    def LoadNetwork(self, network: IOptimizedNetwork) -> tuple[int, str]:
        id_ = next(self._ids)
        self._networks[id_] = network
        return id_, ""

    def UnloadNetwork(self, id_: int) -> None:
        self._loaded(id_)
        del self._networks[id_]

    def GetInputTensorInfo(self, id_: int, binding: int) -> TensorInfo:
        return dict(self._loaded(id_).network.inputs.values())[binding]

    def GetOutputTensorInfo(self, id_: int, binding: int) -> TensorInfo:
        return dict(self._loaded(id_).network.outputs.values())[binding]

    def EnqueueWorkload(self, id_: int, inputs: Tensors, outputs: Tensors) -> None:
        """Fills `outputs`, which need not be all of the model's."""
        loaded = self._loaded(id_)
        given = dict(inputs)
        arrays = []
        for name, (binding, info) in loaded.network.inputs.items():
            if binding not in given:
                raise RuntimeError(f"there is no tensor for input '{name}', whose binding is {binding}")
            arrays.append(given[binding].get_memory_area().reshape(info.GetShape()))
        try:
            results = loaded.session.run(*arrays)
        except ulna.Error as error:
            raise RuntimeError(str(error)) from error
        for binding, tensor in outputs:
            np.copyto(
                tensor.get_memory_area(), results[binding].reshape(tensor.GetNumElements()), casting="no"
            )

    def _loaded(self, id_: int) -> IOptimizedNetwork:
        if id_ not in self._networks:
            raise RuntimeError(f"no network is loaded with the id {id_}")
        return self._networks[id_]
