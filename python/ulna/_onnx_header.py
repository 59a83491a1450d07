"""What an ONNX file says about itself that running it does not need: metadata, and names of dimensions."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

Shape = list[int | str | None]


class Message:
    """A Protocol Buffers message that the native reader has already accepted."""

    def __init__(self, data: memoryview) -> None:
        self._rest = data
        self.numbers: dict[int, int] = {}
        self._parts: defaultdict[int, list[memoryview]] = defaultdict(list)
        while self._rest:
            field, wire_type = divmod(self._take_varint(), 8)
            if wire_type == 0:
                self.numbers[field] = self._take_varint()
            else:
                size = self._take_varint() if wire_type == 2 else 8 if wire_type == 1 else 4
                self._parts[field].append(self._rest[:size])
                self._rest = self._rest[size:]

    def _take_varint(self) -> int:
        value = 0
        for count, byte in enumerate(self._rest):
            value |= (byte & 0x7F) << 7 * count
            if byte < 0x80:
                break
        self._rest = self._rest[count + 1 :]
        return value - (1 << 64) if value >> 63 else value

    def all(self, field: int) -> list[Message]:
        return [Message(part) for part in self._parts[field]]

    def one(self, field: int) -> Message:
        return Message(self._last(field))

    def text(self, field: int) -> str:
        return str(self._last(field), errors="replace")

    def _last(self, field: int) -> memoryview:
        return self._parts[field][-1] if self._parts[field] else memoryview(b"")


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    domain: str
    version: int
    description: str
    graph_name: str
    graph_description: str
    custom_metadata_map: dict[str, str]


def is_onnx(content: memoryview) -> bool:
    """Of a model that has loaded. ONNX starts with its version, and the others with a small offset."""
    return content[0] == 8 and content[1] != 0


def read_header(content: memoryview) -> tuple[ModelMetadata, dict[str, Shape]]:
    """The metadata, and the declared shape of each input and output. The numbers are those of onnx.proto."""
    model = Message(content)
    graph = model.one(7)
    metadata = ModelMetadata(
        producer_name=model.text(2),
        domain=model.text(4),
        version=model.numbers.get(5, 0),
        description=model.text(6),
        graph_name=graph.text(2),
        graph_description=graph.text(10),
        custom_metadata_map={entry.text(1): entry.text(2) for entry in model.all(14)},
    )
    shapes: dict[str, Shape] = {}
    for port in graph.all(11) + graph.all(12):
        dims = port.one(2).one(1).one(2).all(1)
        shapes[port.text(1)] = [
            dim.numbers[1] if dim.numbers.get(1, -1) >= 0 else dim.text(2) or None for dim in dims
        ]
    return metadata, shapes
