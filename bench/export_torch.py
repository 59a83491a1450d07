"""Exports a PyTorch network with seeded random weights as ONNX, in fp32 and as QDQ int8."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch
import torchvision

from bench.audio_networks import GruStack, SoundClassifier
from bench.catalogue import Network
from bench.quantize import CALIBRATION_IMAGES, write_qdq
from bench.vision_networks import Detector, DetectorWithNms, UNet


class Source(NamedTuple):
    make: Callable[[], Any]
    # The shape of one sample, without the batch.
    shape: tuple[int, ...]
    input_name: str = "image"


SOURCES = {
    "detector": Source(Detector, (3, 640, 640)),
    "unet": Source(UNet, (3, 256, 256)),
    # With the usual layer scale of 1e-6, no block would affect the result.
    "convnext_t": Source(lambda: timm.create_model("convnext_tiny", ls_init_value=0.5), (3, 224, 224)),
    "mobilevit_s": Source(lambda: timm.create_model("mobilevit_s"), (3, 256, 256)),
    "efficientnet_v2_b0": Source(lambda: timm.create_model("tf_efficientnetv2_b0"), (3, 224, 224)),
    "deit_tiny": Source(lambda: timm.create_model("deit_tiny_patch16_224"), (3, 224, 224)),
    "swin_t": Source(lambda: timm.create_model("swin_tiny_patch4_window7_224"), (3, 224, 224)),
    "shufflenet_v2": Source(torchvision.models.shufflenet_v2_x1_0, (3, 224, 224)),
    "detector_nms": Source(DetectorWithNms, (3, 640, 640)),
    "unet_3d": Source(lambda: UNet((16, 32, 64, 128), channels=1, axes=3), (1, 32, 64, 64), "volume"),
    "gru_stack": Source(GruStack, (100, 80), "frames"),
    "sound_classifier": Source(SoundClassifier, (80000,), "waveform"),
}


def settle_weights(model: Any, samples: Any) -> None:
    """Gives an untrained network the statistics of a trained one, as `export_keras.settle_weights` does."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d | torch.nn.BatchNorm3d):
            layer.momentum = 1.0
            layer.weight.uniform_(0.5, 1.0)
            layer.bias.uniform_(0.5, 1.5)
        elif isinstance(getattr(layer, "bias", None), torch.Tensor):
            # The exporter would remove a bias of zeros and a scale of ones, which no trained network has.
            layer.bias.normal_(0, 0.05)
            if isinstance(layer, torch.nn.LayerNorm):
                layer.weight.uniform_(0.5, 1.0)
    model.train()(samples)
    model.eval()
    if isinstance(model, DetectorWithNms):
        model.calibrate(samples)


def export(network: Network, folder: Path) -> None:
    torch.manual_seed(0)
    make, shape, input_name = SOURCES[network.source]
    model = make().requires_grad_(False)
    samples = torch.empty(CALIBRATION_IMAGES, *shape).uniform_(-1, 1)
    settle_weights(model, samples)
    file = network.file(folder, "fp32", ".onnx")
    torch.onnx.export(model, (samples[:1],), file, input_names=[input_name], external_data=False)
    if "int8" in network.precisions:
        write_qdq(file, samples.numpy()[:, None], network.file(folder, "int8", ".onnx"))
