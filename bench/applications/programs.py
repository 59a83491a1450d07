"""Small programs on third-party applications. They know nothing of Ulna, and run in .venv-applications.

usage: python programs.py NAME FOLDER RESULTS

It keeps its downloads in FOLDER, and pickles its results to RESULTS. It then prints the seconds that it took
to start, and for each line of standard input, the seconds that the same work takes again.
"""

from __future__ import annotations

import functools
import pickle
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Work = Callable[[], dict[str, Any]]

SENTENCES = [
    "The lighthouse keeper wound the clock twice a night.",
    "Invoice 2041 is due on 15 March",
    "Turn left at the second bridge, and wait for the ferry.",
    "Total: 1,284.50",
    "A small boat crossed the bay before the storm came in from the west.",
]
PIPER_VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# Later releases download their models from elsewhere. This is the last that brings them along.
WAKE_WORD_MODELS = "openwakeword==0.5.1"


def rapidocr(folder: Path) -> Work:
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    page = Image.new("RGB", (1100, 420), "white")
    for line, sentence in enumerate(SENTENCES):
        ImageDraw.Draw(page).text((30, 30 + 75 * line), sentence, "black", ImageFont.load_default(30))
    reader = RapidOCR(params={"Global.log_level": "error"})

    def work() -> dict[str, Any]:
        found = reader(np.asarray(page))
        return {"texts": list(found.txts), "boxes": found.boxes, "scores": np.array(found.scores)}

    return work


def fastembed(folder: Path) -> Work:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "Xenova/all-MiniLM-L6-v2"
    for file in (
        "onnx/model.onnx",
        "tokenizer.json",
        "tokenizer_config.json",
        "special_tokens_map.json",
        "config.json",
    ):
        if not (folder / "minilm" / file).exists():
            hf_hub_download(name, file, local_dir=folder / "minilm")
    TextEmbedding.add_custom_model(
        name, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=name), dim=384
    )
    model = TextEmbedding(name, cache_dir=str(folder), specific_model_path=str(folder / "minilm"))
    texts = [" ".join(SENTENCES[first:last]) for last in range(1, 6) for first in range(last)] * 2
    return lambda: {"embeddings": np.array(list(model.embed(texts, batch_size=8)))}


def downloaded(folder: Path, repository: str, file: str) -> str:
    kept = folder / repository / file
    return (
        str(kept) if kept.exists() else str(hf_hub_download(repository, file, local_dir=folder / repository))
    )


def piper(folder: Path) -> Work:
    from piper import PiperVoice, SynthesisConfig

    repository, file = PIPER_VOICE
    voice = PiperVoice.load(
        downloaded(folder, repository, file), downloaded(folder, repository, f"{file}.json")
    )
    # No two engines draw the same noise.
    config = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    text = f"{SENTENCES[0]} {SENTENCES[2]}"
    return lambda: {
        "audio": np.concatenate([part.audio_float_array for part in voice.synthesize(text, config)])
    }


def kokoro(folder: Path) -> Work:
    from kokoro_onnx import Kokoro

    # A seeded style stands in for the publisher's voices, which are files of their own.
    style = np.random.default_rng(0).normal(0, 0.1, (510, 1, 256)).astype(np.float32)
    np.savez(folder / "voices.npz", seeded=style)
    model = Kokoro(
        downloaded(folder, "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
        str(folder / "voices.npz"),
    )
    tokens = model.tokenizer.tokenize(model.tokenizer.phonemize(SENTENCES[0], "en-us"))
    inputs = [np.array([[0, *tokens, 0]]), style[len(tokens) - 1], np.ones(1, np.float32)]
    return lambda: {"audio": model.create(SENTENCES[0], "seeded", trim=False)[0], "inputs": inputs}


def wake_word_models(folder: Path) -> Path:
    models = folder / "openwakeword/resources/models"
    if not models.exists():
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*command, "--dest", folder, WAKE_WORD_MODELS], check=True)
        with zipfile.ZipFile(next(folder.glob("openwakeword-*.whl"))) as wheel:
            wheel.extractall(folder, [name for name in wheel.namelist() if "/resources/models/" in name])
    return models


def spoken(text: str) -> NDArray[np.int16]:
    """At 16 kHz, between two seconds of silence."""
    wave = subprocess.run(
        ["espeak-ng", "--stdout", "-ven-us", "-s140", text], capture_output=True, check=True
    ).stdout
    samples = np.frombuffer(wave, np.int16, offset=44)
    resampled = np.interp(np.arange(0, len(samples), 22050 / 16000), np.arange(len(samples)), samples)
    return np.pad(resampled, 16000).astype(np.int16)


def openwakeword(ending: str, folder: Path) -> Work:
    from openwakeword import VAD, Model

    models = wake_word_models(folder)
    # It fills its buffers with noise.
    np.random.seed(0)
    listener = Model(
        [str(models / f"{word}_v0.1.{ending}") for word in ("alexa", "hey_jarvis", "timer")],
        inference_framework=ending,
        melspec_model_path=str(models / f"melspectrogram.{ending}"),
        embedding_model_path=str(models / f"embedding_model.{ending}"),
    )
    detector = VAD(str(models / "silero_vad.onnx"))
    audio = np.concatenate([spoken("hey jarvis"), spoken("alexa")])

    def work() -> dict[str, Any]:
        frames = listener.predict_clip(audio)
        scores = {word: np.array([frame[word] for frame in frames], float) for word in frames[0]}
        return scores | {
            "voice": np.array([detector.predict(audio[i : i + 4800]) for i in range(0, 48000, 4800)])
        }

    return work


PROGRAMS: dict[str, Callable[[Path], Work]] = {
    "rapidocr": rapidocr,
    "fastembed": fastembed,
    "piper": piper,
    "kokoro": kokoro,
    "openwakeword_onnx": functools.partial(openwakeword, "onnx"),
    "openwakeword_tflite": functools.partial(openwakeword, "tflite"),
}


def main(name: str, folder: str, results: str) -> None:
    start = time.perf_counter()
    work = PROGRAMS[name](Path(folder))
    Path(results).write_bytes(pickle.dumps(work()))
    print(time.perf_counter() - start, flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        work()
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
