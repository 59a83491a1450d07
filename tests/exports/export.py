"""Writes a model as today's exporters do, and beside it what its source computes.

usage: export.py NAME FOLDER

NAME.onnx is the model. NAME.npz holds the cases, under the keys "CASE/in/INPUT" and "CASE/out/POSITION".
"""

import json
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from bench import export_pretrained as pretrained

rng = np.random.default_rng(0)


def cases(source, *all_feeds):
    return [(feeds, source(feeds)) for feeds in all_feeds]


def noise(*shape):
    return rng.uniform(-1, 1, shape).astype(np.float32)


def sentences(batch, length):
    mask = np.arange(length) < rng.integers(1, length + 1, (batch, 1))
    mask[0] = True
    return {
        "input_ids": rng.integers(1000, 20000, (batch, length)),
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": np.zeros((batch, length), np.int64),
    }


def minilm(path):
    return cases(
        pretrained.minilm(path), *(sentences(*size) for size in [(1, 16), (1, 1), (3, 37), (1, 128)])
    )


def minilm_dynamic_int8(path):
    # The fp32 model is the oracle. On the quantized file ONNX Runtime's settings differ by over 5e-2.
    source = pretrained.minilm(path.with_suffix(".source"))
    pretrained.write_dynamic(path.with_suffix(".source"), path)
    return cases(source, sentences(1, 16), sentences(2, 40))


def piper(path):
    voice = pretrained.PIPER_VOICE
    codes = json.loads(Path(hf_hub_download(voice[0], f"{voice[1]}.json")).read_text("utf-8"))[
        "phoneme_id_map"
    ]
    no_noise = np.array([0, 1, 0], np.float32)
    # "Hello world" and "This is a test of speech", with Piper's marks for the start, the gaps and the end.
    phrases = ["həlˈoʊ wˈɜːld.", "ðɪs ɪz ɐ tˈɛst ʌv spˈiːtʃ."]  # noqa: RUF001
    phonemes = [np.array([[codes[mark][0] for mark in "_".join(f"^{phrase}$")]]) for phrase in phrases]
    feeds = [{"input": ids, "input_lengths": np.array([ids.size]), "scales": no_noise} for ids in phonemes]
    return cases(pretrained.piper(path), *feeds)


def distilgpt2(path):
    def feeds(new, old):
        past = {f"past_{i}": noise(1, 12, old, 64) for i in range(12)}
        return {"tokens": rng.integers(0, 50000, (1, new)), "mask": np.ones((1, old + new), np.int64), **past}

    return cases(pretrained.distilgpt2(path), feeds(3, 5), feeds(1, 8), feeds(6, 0))


def smollm2_greedy(_):
    """It writes no model. Its case is a text, the start of that, and how PyTorch goes on from there."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    prose = Path(__file__).with_name("lighthouses.txt").read_text()
    text = AutoTokenizer.from_pretrained(name)(prose, return_tensors="pt").input_ids
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    continued = model.generate(text[:, :40], do_sample=False, max_new_tokens=64)
    return [({"text": text[0].numpy(), "prompt": text[0, :40].numpy()}, [continued[0].numpy()])]


def whisper_transcript(path):
    """It writes a spoken forecast in place of a model. Its case is the text that Transformers hears."""
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    said = "Tomorrow will be colder, with strong winds along the coast, and some snow on the hills."
    subprocess.run(["espeak-ng", "-w", path.with_suffix(".wav"), said], check=True)
    with wave.open(str(path.with_suffix(".wav"))) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
        count = len(samples) * 16000 // file.getframerate()
    sound = np.fft.irfft(np.fft.rfft(samples), count) * count / len(samples)

    processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    features = processor(sound, sampling_rate=16000, return_tensors="pt").input_features
    (heard,) = processor.batch_decode(model.generate(features, language="en"), skip_special_tokens=True)
    return [({}, [np.array(heard.strip())])]


def from_keras(application, path):
    from bench import export_keras

    function, images = export_keras.make_network(application)
    export_keras.write_onnx(function, path)
    export_keras.write_tflite(function, None, path.with_suffix(".tflite"))
    return [({"image": images[:1]}, [function(images[:1]).numpy()])]


EXPORTERS = {
    "minilm_fp32": minilm,
    "minilm_dynamic_int8": minilm_dynamic_int8,
    "piper_ljspeech": piper,
    "vit_b16_fp32": lambda path: cases(pretrained.vit_b16(path), {"image": noise(1, 3, 224, 224)}),
    "whisper_tiny_encoder_fp32": lambda path: cases(
        pretrained.whisper_tiny_encoder(path), {"features": noise(1, 80, 3000)}
    ),
    "distilgpt2_fp32": distilgpt2,
    "smollm2_greedy": smollm2_greedy,
    "whisper_transcript": whisper_transcript,
    "keras_mobilenet_v3": lambda path: from_keras("MobileNetV3Large", path),
    "keras_resnet50": lambda path: from_keras("ResNet50", path),
    "keras_efficientnet_b0": lambda path: from_keras("EfficientNetB0", path),
}


def main(name, folder):
    folder.mkdir(parents=True, exist_ok=True)
    # Files arrive by rename, and the cases last, so that an interrupted export never looks finished.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        arrays = {}
        for case, (feeds, outputs) in enumerate(EXPORTERS[name](Path(scratch) / f"{name}.onnx")):
            arrays |= {f"{case}/in/{key}": value for key, value in feeds.items()}
            arrays |= {f"{case}/out/{position}": value for position, value in enumerate(outputs)}
        np.savez(Path(scratch) / f"{name}.npz", **arrays)
        for suffix in (".onnx", ".tflite", ".wav", ".npz"):
            for file in Path(scratch).glob(f"*{suffix}"):
                file.replace(folder / file.name)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
