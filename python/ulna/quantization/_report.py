"""What the quantizer did, as data and as text."""

from __future__ import annotations

from dataclasses import dataclass


def printable(name: str) -> str:
    """A name from a model must not steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


@dataclass(frozen=True)
class FloatLayer:
    """A layer that stayed in float."""

    #: The node's name, or that of its result if it has none.
    name: str
    operator: str
    reason: str


@dataclass(frozen=True)
class Report:
    """What `quantize` did. If it wrote nothing, the figures after are those before."""

    written: bool
    #: One sentence that says what was written, or why nothing was.
    summary: str
    max_error: float
    #: The relative L2 error on the held-out samples, for each output and each part of one.
    errors: dict[str, float]
    seconds_before: float
    seconds_after: float
    bytes_before: int
    bytes_after: int
    calibration_samples: int
    held_out_samples: int
    quantized_layers: tuple[str, ...]
    float_layers: tuple[FloatLayer, ...]

    @property
    def error(self) -> float:
        """The largest of `errors`."""
        return max(self.errors.values(), default=0.0)

    def __str__(self) -> str:
        lines = [self.summary]
        if self.written:
            lines += [
                "",
                f"{'':8}{'Before':>12}{'After':>12}",
                f"{'Error':8}{0:12}{self.error:12.4f}",
                f"{'Time':8}{self.seconds_before * 1e3:9.3f} ms{self.seconds_after * 1e3:9.3f} ms",
                f"{'Size':8}{self.bytes_before / 1e6:9.3f} MB{self.bytes_after / 1e6:9.3f} MB",
                "",
                f"Errors on {self.held_out_samples} held-out samples, with a bound of {self.max_error:g}:",
                *(f"  {error:.4f}  {name}" for name, error in self.errors.items()),
            ]
        for reason in dict.fromkeys(layer.reason for layer in self.float_layers):
            lines += ["", f"In float, because {reason}:"]
            lines += [
                f"  {each.name} ({each.operator})" for each in self.float_layers if each.reason == reason
            ]
        return "\n".join(map(printable, lines))
