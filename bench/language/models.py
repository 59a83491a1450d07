"""The models, which are made when they are first needed."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.catalogue import ROOT
from decoder_writer import BLOCK, Sizes, decoder

FOLDER = ROOT / "build/models"
#: The second has the sizes of Llama 3.2 1B.
SIZES = {
    "smollm2_int4": Sizes(30, 576, 1536, 9, 3, 49152),
    "billion_int4": Sizes(16, 2048, 8192, 32, 8, 128256),
}


def folder_of(name: str, fill: Callable[[Path], object]) -> Path:
    if not (FOLDER / name).exists():
        print(f"Making {FOLDER / name}", file=sys.stderr)
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            (Path(scratch) / name).mkdir()
            fill(Path(scratch) / name)
            (Path(scratch) / name).rename(FOLDER / name)
    return FOLDER / name


def build(repository: str, precision: str, folder: Path) -> None:
    """Runs ONNX Runtime GenAI's builder with its defaults."""
    builder = [str(ROOT / "scripts/with-frameworks"), "-m", "onnxruntime_genai.models.builder"]
    options = [
        "-m",
        repository,
        "-p",
        precision,
        "-e",
        "cpu",
        "-o",
        str(folder),
        "-c",
        str(folder.parent / "cache"),
    ]
    # The benchmark's own packages must not hide those of the frameworks.
    environment = os.environ | {"PYTHONPATH": ""}
    subprocess.run(
        [*builder, *options, "--extra_options", "hf_token=false"],
        stdout=sys.stderr,
        env=environment,
        check=True,
    )


def write_gguf(sizes: Sizes, path: Path) -> None:
    """A model of these sizes for llama.cpp, with random weights in Q4_0. Its embeddings are tied too."""
    import gguf

    rng = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(sizes.layers)
    writer.add_context_length(sizes.context)
    writer.add_embedding_length(sizes.width)
    writer.add_feed_forward_length(sizes.inner)
    writer.add_head_count(sizes.heads)
    writer.add_head_count_kv(sizes.key_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(sizes.vocabulary)
    writer.add_tokenizer_model("none")

    def add_matrix(name: str, rows: int, depth: int) -> None:
        scales = rng.normal(0, 0.2 / depth**0.5, (rows, depth // BLOCK, 1)).astype(np.float16)
        codes = rng.integers(0, 256, (rows, depth // BLOCK, BLOCK // 2), np.uint8)
        blocks = np.concatenate([scales.view(np.uint8), codes], axis=2).reshape(rows, -1)
        writer.add_tensor(f"{name}.weight", blocks, raw_dtype=gguf.GGMLQuantizationType.Q4_0)

    add_matrix("token_embd", sizes.vocabulary, sizes.width)
    norms = ["output_norm"]
    for layer in (f"blk.{index}" for index in range(sizes.layers)):
        norms += [f"{layer}.attn_norm", f"{layer}.ffn_norm"]
        for name in ("attn_q", "attn_output"):
            add_matrix(f"{layer}.{name}", sizes.width, sizes.width)
        for name in ("attn_k", "attn_v"):
            add_matrix(f"{layer}.{name}", sizes.key_heads * sizes.head_size, sizes.width)
        for name in ("ffn_gate", "ffn_up"):
            add_matrix(f"{layer}.{name}", sizes.inner, sizes.width)
        add_matrix(f"{layer}.ffn_down", sizes.width, sizes.inner)
    for name in norms:
        writer.add_tensor(f"{name}.weight", np.ones(sizes.width, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def onnx_folder(name: str) -> Path:
    """It has model.onnx."""
    if name == "smollm2_int4":
        return folder_of(name, lambda folder: build("HuggingFaceTB/SmolLM2-135M-Instruct", "int4", folder))
    return folder_of(
        name, lambda folder: (folder / "model.onnx").write_bytes(decoder(SIZES[name]).SerializeToString())
    )


def gguf_file(name: str) -> Path:
    return (
        folder_of(f"{name}_gguf", lambda folder: write_gguf(SIZES[name], folder / "model.gguf"))
        / "model.gguf"
    )


def whisper() -> Path:
    """A folder with encoder.onnx, decoder.onnx and speech.wav."""
    said = (
        "The weather will be fine in the morning, but by the afternoon there will be rain in the north. "
        "Tomorrow will be colder, with strong winds along the coast, and some snow on the hills. "
        "Please take care on the roads, and allow more time for your journey."
    )

    def fill(folder: Path) -> None:
        build("openai/whisper-tiny", "fp32", folder)
        subprocess.run(["espeak-ng", "-w", folder / "speech.wav", said], check=True)

    return folder_of("whisper_tiny_fp32", fill)
