"""The networks that are timed on a GPU, with seeded random weights, and their files."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
import transformers
from torch.fx.experimental.optimization import fuse

from bench.export_torch import SOURCES, settle_weights
from bench.quantize import write_qdq

NETWORKS = ("resnet50", "mobilenet_v2", "convnext_t", "mobilevit_s", "deit_tiny", "bert", "detector")
TOKENS = 128


class Bert(torch.nn.Module):  # type: ignore[misc]
    """Six layers of BERT-base."""

    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.BertModel(
            transformers.BertConfig(num_hidden_layers=6), add_pooling_layer=False
        )

    def forward(self, tokens: Any) -> Any:
        return self.model(tokens).last_hidden_state


@dataclass(frozen=True)
class Network:
    name: str
    batch: int

    def samples(self, count: int) -> Any:
        generator = torch.Generator().manual_seed(count)
        if self.name == "bert":
            return torch.randint(1000, 30000, (count, TOKENS), generator=generator)
        shape = SOURCES[self.name].shape if self.name in SOURCES else (3, 224, 224)
        return 2 * torch.rand(count, *shape, generator=generator) - 1

    def make(self) -> Any:
        torch.manual_seed(0)
        if self.name == "bert" or self.name in SOURCES:
            module = (Bert() if self.name == "bert" else SOURCES[self.name].make()).requires_grad_(False)
            settle_weights(module, self.samples(2))
            return module
        module = torchvision.models.get_model(self.name).requires_grad_(False)
        settle_weights(module, self.samples(4))
        return fuse(module)

    def file(self, folder: Path, ending: str) -> Path:
        return folder / f"{self.name}_{self.batch}_{ending}"

    def export(self, folder: Path, with_int8: bool) -> None:
        """Writes the model, its input, and its result in float64."""
        module, x = self.make(), self.samples(self.batch)
        file = self.file(folder, "float.onnx")
        torch.onnx.export(module, (x,), file, input_names=["x"], external_data=False, verbose=False)
        np.save(self.file(folder, "x.npy"), x.numpy())
        device = "cuda" if torch.cuda.is_available() else "cpu"
        wide = copy.deepcopy(module).to(device, torch.double)
        exact = wide(x.to(device, torch.double if x.is_floating_point() else None))
        np.save(
            self.file(folder, "exact.npy"), (exact[0] if isinstance(exact, tuple) else exact).cpu().numpy()
        )
        if with_int8:
            write_qdq(file, x.numpy()[None], self.file(folder, "int8.onnx"), "x")
