"""Exports trained transformers from Hugging Face as ONNX. Each exporter returns the source model."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnxruntime.quantization import quantize_dynamic

from bench.catalogue import Network

Feeds = dict[str, NDArray[Any]]
Source = Callable[[Feeds], list[NDArray[Any]]]


def download_onnx(repository: str, file: str, path: Path) -> Source:
    shutil.copyfile(hf_hub_download(repository, file), path)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    return lambda feeds: list(session.run(None, feeds))


def from_torch(function: Any, parts: Any, example: Feeds, path: Path, **options: Any) -> Source:
    """Exports `function`, which uses the weights of the module `parts`."""

    class Exported(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.parts = parts

        def forward(self, *inputs: Any) -> Any:
            return function(*inputs)

    def tensors(feeds: Feeds) -> tuple[Any, ...]:
        return tuple(map(torch.from_numpy, feeds.values()))

    module = Exported().eval().requires_grad_(False)
    torch.onnx.export(
        module, tensors(example), path, input_names=list(example), external_data=False, **options
    )
    return lambda feeds: [output.numpy() for output in module(*tensors(feeds))]


def minilm(path: Path) -> Source:
    return download_onnx("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", path)


def vit_b16(path: Path) -> Source:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    example = {"image": np.zeros((1, 3, 224, 224), np.float32)}
    return from_torch(lambda image: (model(image).logits,), model, example, path)


def whisper_tiny_encoder(path: Path) -> Source:
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    example = {"features": np.zeros((1, 80, 3000), np.float32)}
    return from_torch(lambda features: (model(features).last_hidden_state,), model, example, path)


def distilgpt2(path: Path) -> Source:
    """Takes tokens, a mask and each layer's past keys and values. Gives logits and the next past."""
    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    layers = model.config.n_layer

    def step(tokens: Any, mask: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache()
        for layer in range(layers):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = model(tokens, attention_mask=mask, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    example: Feeds = {"tokens": np.zeros((1, 3), np.int64), "mask": np.ones((1, 8), np.int64)}
    example |= {f"past_{i}": np.zeros((1, 12, 5, 64), np.float32) for i in range(2 * layers)}
    length = torch.export.Dim.DYNAMIC
    open_axes = (({1: length}, {1: length}, *[{2: length}] * (2 * layers)),)
    return from_torch(step, model, example, path, dynamic_shapes=open_axes)


def write_dynamic(source: Path, path: Path) -> None:
    # Weights of 7 bits are ONNX Runtime's advice for x86 without VNNI, where its kernels would saturate.
    quantize_dynamic(source, path, per_channel=True, reduce_range=True)


EXPORTERS = {exporter.__name__: exporter for exporter in (minilm, vit_b16, whisper_tiny_encoder, distilgpt2)}


def export(network: Network, folder: Path) -> None:
    file = network.file(folder, "fp32", ".onnx")
    EXPORTERS[network.source](file)
    if "dynamic" in network.precisions:
        write_dynamic(file, network.file(folder, "dynamic", ".onnx"))
