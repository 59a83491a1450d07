"""What is benchmarked. A row is one network at one precision, in every format that it exists in."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

MODEL_ENDINGS = (".tflite", ".onnx")


@dataclass(frozen=True)
class Row:
    name: str
    files: tuple[Path, ...]
    # The shapes of inputs whose dimensions are open, by name. Any other open dimension is 1.
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Network:
    """A network that its framework's own exporters write as NAME_PRECISION.ENDING."""

    name: str
    # A module of this package with `export(network, folder)`. It runs in the frameworks' environment.
    exporter: str
    # The framework's name for the architecture.
    source: str
    precisions: tuple[str, ...] = ("fp32", "int8")
    endings: tuple[str, ...] = MODEL_ENDINGS
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)

    def file(self, folder: Path, precision: str, ending: str) -> Path:
        return folder / f"{self.name}_{precision}{ending}"

    def rows(self, folder: Path) -> list[Row]:
        return [
            Row(
                f"{self.name}_{precision}",
                tuple(self.file(folder, precision, ending) for ending in self.endings),
                self.shapes,
            )
            for precision in self.precisions
        ]


NETWORKS = (
    Network("mobilenet_v2", "export_keras", "MobileNetV2"),
    Network("resnet50", "export_keras", "ResNet50"),
)


def rows_in(folder: Path) -> list[Row]:
    """The models in a folder. Files that differ only in their ending are taken to hold the same weights."""
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in MODEL_ENDINGS)
    names = dict.fromkeys(path.stem for path in files)
    return [Row(name, tuple(path for path in files if path.stem == name)) for name in names]
