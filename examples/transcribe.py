r"""Writes down the English speech in a WAV file, with whisper-tiny.

python -m venv builder && builder/bin/pip install onnxruntime-genai onnx-ir torch transformers
ORT_DISABLE_TELEMETRY=1 builder/bin/python -m onnxruntime_genai.models.builder \
    -m openai/whisper-tiny -p fp32 -e cpu -o whisper --extra_options hf_token=false
pip install "tokenizers>=1"
python transcribe.py whisper speech.wav
"""

import argparse
import sys
import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

import ulna

Floats = NDArray[np.float32]

RATE = 16000
#: The model hears 30 seconds at a time, in frames of 25 ms that are 10 ms apart.
WINDOW, FRAME, HOP = 30 * RATE, 400, 160
BANDS = 80
PROMPT = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"
MOST_TOKENS = 448


def read_sound(path: Path) -> Floats:
    """Gives one channel at the model's rate."""
    with wave.open(str(path)) as file:
        if file.getsampwidth() != 2:
            sys.exit(f"{path} does not have 16-bit samples")
        frames = np.frombuffer(file.readframes(file.getnframes()), "<i2").reshape(-1, file.getnchannels())
        count = len(frames) * RATE // file.getframerate()
    if count == 0:
        return np.zeros(0, np.float32)
    # Cutting the spectrum resamples without aliasing.
    sound = np.fft.irfft(np.fft.rfft(frames.mean(axis=1) / 32768), count) * count / len(frames)
    return np.asarray(sound, np.float32)


def mel_filters() -> Floats:
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, BANDS + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    hertz = np.fft.rfftfreq(FRAME, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(hertz, own, [0, 2 / (own[2] - own[0]), 0]) for own in corners], np.float32)


def log_mel(sound: Floats, filters: Floats) -> Floats:
    padded = np.pad(np.pad(sound, (0, WINDOW - len(sound))), FRAME // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME)[:WINDOW:HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(FRAME + 1)[:-1].astype(np.float32))) ** 2
    levels = np.log10(np.maximum(np.einsum("bf,tf->bt", filters, power), 1e-10))
    return np.asarray((np.maximum(levels, levels.max() - 8) + 4) / 4, np.float32)


class Whisper:
    def __init__(self, folder: Path, load: Callable[..., ulna.Session] = ulna.load) -> None:
        self._encoder = load(folder / "encoder.onnx")
        # The decoder keeps its own keys and values. Those of the sound stay inputs.
        self._decoder = load(folder / "decoder.onnx", state="auto")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self._prompt = self._tokenizer.encode(PROMPT, add_special_tokens=False).ids
        self._end = self._tokenizer.encode("<|endoftext|>", add_special_tokens=False).ids[0]
        self._filters = mel_filters()

    def transcribe(self, sound: Floats) -> str:
        """The sound is at most one window long."""
        heard = self._encoder.run({"audio_features": log_mel(sound, self._filters)[None]})
        feeds: dict[str, Any] = {
            port.name.replace("present", "past"): array
            for port, array in zip(self._encoder.outputs, heard, strict=True)
            if port.name.startswith("present")
        }
        self._decoder.reset_state()
        tokens: list[int] = []
        new = self._prompt
        while len(self._prompt) + len(tokens) < MOST_TOKENS:
            logits = self._decoder.run(feeds | {"input_ids": np.array([new], np.int32)})[0]
            # The tokens after the end of text are commands and times.
            new = [int(logits[0, -1, : self._end + 1].argmax())]
            if new[0] == self._end:
                break
            tokens += new
        return str(self._tokenizer.decode(tokens)).strip()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="what the builder wrote")
    parser.add_argument("sound", type=Path, help="a WAV file of 16-bit samples")
    arguments = parser.parse_args()
    whisper, sound = Whisper(arguments.folder), read_sound(arguments.sound)
    for start in range(0, len(sound), WINDOW):
        print(whisper.transcribe(sound[start : start + WINDOW]), flush=True)
