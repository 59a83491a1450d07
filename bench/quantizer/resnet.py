"""Builds ResNet-18 as an ONNX file from timm's pretrained weights, without PyTorch."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from bench.applications.race import PRIVATE, PYTHON
from bench.catalogue import ROOT
from ulna._files import write_by_rename

FOLDER = ROOT / ".cache/quantizer"
DOWNLOAD = """import sys, huggingface_hub
huggingface_hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors", local_dir=sys.argv[1])"""


def pretrained_weights() -> dict[str, TensorProto]:
    path = FOLDER / "model.safetensors"
    if not path.exists():
        subprocess.run([PYTHON, "-c", DOWNLOAD, FOLDER], env=os.environ | PRIVATE, check=True)
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    weights = {}
    for name, entry in json.loads(content[8:start]).items():
        if entry.get("dtype") == "F32":
            first, end = (start + offset for offset in entry["data_offsets"])
            weights[name] = numpy_helper.from_array(
                np.frombuffer(content[first:end], "<f4").reshape(entry["shape"]), name
            )
    return weights


def resnet18() -> Path:
    path = FOLDER / "resnet18.onnx"
    if path.exists():
        return path
    weights = pretrained_weights()
    nodes: list[NodeProto] = []

    def add(kind: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"{kind}_{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def convolve(x: str, conv: str, norm: str, stride: int) -> str:
        pads = [weights[f"{conv}.weight"].dims[-1] // 2] * 4
        x = add("Conv", x, f"{conv}.weight", name=conv, strides=[stride] * 2, pads=pads)
        fields = "weight", "bias", "running_mean", "running_var"
        return add("BatchNormalization", x, *(f"{norm}.{field}" for field in fields))

    x = add("Relu", convolve("image", "conv1", "bn1", 2))
    x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, 5):
        for index in range(2):
            block = f"layer{stage}.{index}"
            stride = 2 if stage > 1 and index == 0 else 1
            y = add("Relu", convolve(x, f"{block}.conv1", f"{block}.bn1", stride))
            y = convolve(y, f"{block}.conv2", f"{block}.bn2", 1)
            if stride == 2:
                x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
            x = add("Relu", add("Add", y, x))
    add("Gemm", add("Flatten", add("GlobalAveragePool", x)), "fc.weight", "fc.bias", name="logits", transB=1)

    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224])
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 1000])
    graph = helper.make_graph(nodes, "resnet18", [image], [logits], list(weights.values()))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    write_by_rename(path, model.SerializeToString())
    return path
