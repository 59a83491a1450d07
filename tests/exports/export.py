"""Writes a model as today's exporters do, and beside it what its source computes.

usage: export.py NAME FOLDER

NAME.onnx is the model. NAME.npz holds the cases, under the keys "CASE/in/INPUT" and "CASE/out/POSITION".
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

rng = np.random.default_rng(0)


def on_onnx_runtime(path, all_feeds):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    return [(feeds, session.run(None, feeds)) for feeds in all_feeds]


def download(repository, file, path):
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, file), path)


def sentences(batch, length):
    mask = np.arange(length) < rng.integers(1, length + 1, (batch, 1))
    mask[0] = True
    return {
        "input_ids": rng.integers(1000, 20000, (batch, length)),
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": np.zeros((batch, length), np.int64),
    }


def minilm(path):
    download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", path)
    return on_onnx_runtime(path, [sentences(*size) for size in [(1, 16), (1, 1), (3, 37), (1, 128)]])


def minilm_dynamic_int8(path):
    from onnxruntime.quantization import quantize_dynamic

    source = path.with_suffix(".source")
    download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", source)
    quantize_dynamic(source, path, per_channel=True, reduce_range=True)
    # The fp32 model is the oracle. On the quantized file ONNX Runtime's own settings differ by more than 5e-2.
    return on_onnx_runtime(source, [sentences(1, 16), sentences(2, 40)])


def piper(path):
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    download("rhasspy/piper-voices", voice, path)
    download("rhasspy/piper-voices", f"{voice}.json", path.with_suffix(".json"))
    codes = json.loads(path.with_suffix(".json").read_text("utf-8"))["phoneme_id_map"]
    no_noise = np.array([0, 1, 0], np.float32)
    # "Hello world" and "This is a test of speech", with Piper's marks for the start, the gaps and the end.
    phrases = ["həlˈoʊ wˈɜːld.", "ðɪs ɪz ɐ tˈɛst ʌv spˈiːtʃ."]  # noqa: RUF001
    phonemes = [np.array([[codes[mark][0] for mark in "_".join(f"^{phrase}$")]]) for phrase in phrases]
    feeds = [{"input": ids, "input_lengths": np.array([ids.size]), "scales": no_noise} for ids in phonemes]
    return on_onnx_runtime(path, feeds)


def from_torch(function, parts, all_feeds, path, **options):
    """Exports `function`, which uses the weights of the module `parts`."""
    import torch

    class Exported(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.parts = parts

        def forward(self, *inputs):
            return function(*inputs)

    module = Exported().eval()
    arguments = [tuple(map(torch.from_numpy, feeds.values())) for feeds in all_feeds]
    with torch.no_grad():
        torch.onnx.export(
            module, arguments[0], path, input_names=list(all_feeds[0]), external_data=False, **options
        )
        return [
            (feeds, [y.numpy() for y in module(*x)]) for feeds, x in zip(all_feeds, arguments, strict=True)
        ]


def vit(path):
    from transformers import ViTForImageClassification

    model = ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    feeds = {"image": rng.uniform(-1, 1, (1, 3, 224, 224)).astype(np.float32)}
    return from_torch(lambda image: (model(image).logits,), model, [feeds], path)


def whisper_tiny_encoder(path):
    from transformers import WhisperModel

    model = WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    feeds = {"features": rng.uniform(-1, 1, (1, 80, 3000)).astype(np.float32)}
    return from_torch(lambda features: (model(features).last_hidden_state,), model, [feeds], path)


def distilgpt2(path):
    import torch
    from transformers import DynamicCache, GPT2LMHeadModel

    model = GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    layers = model.config.n_layer

    def step(tokens, mask, *past):
        cache = DynamicCache()
        for layer in range(layers):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = model(tokens, attention_mask=mask, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    def feeds(new, old):
        past = {
            f"past_{i}": rng.normal(0, 0.5, (1, 12, old, 64)).astype(np.float32) for i in range(2 * layers)
        }
        return {"tokens": rng.integers(0, 50000, (1, new)), "mask": np.ones((1, old + new), np.int64), **past}

    length = torch.export.Dim.DYNAMIC
    open_axes = (({1: length}, {1: length}, *[{2: length}] * (2 * layers)),)
    return from_torch(step, model, [feeds(3, 5), feeds(1, 8), feeds(6, 0)], path, dynamic_shapes=open_axes)


def from_keras(application, path):
    import keras
    import tensorflow as tf
    import tf2onnx
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    from bench.export_keras import settle_weights

    keras.utils.set_random_seed(0)
    images = rng.uniform(0, 255, (4, 224, 224, 3)).astype(np.float32)
    model = getattr(keras.applications, application)(
        weights=None, input_shape=images.shape[1:], classifier_activation=None
    )
    settle_weights(model, images, rng)
    signature = [tf.TensorSpec((1, *images.shape[1:]), tf.float32, name="image")]
    function = tf.function(lambda image: model(image, training=False), input_signature=signature)
    # Frozen first, or the exporter makes inputs of the constants that EfficientNet normalises by.
    frozen = convert_variables_to_constants_v2(function.get_concrete_function())
    names = [[tensor.name for tensor in tensors] for tensors in (frozen.inputs, frozen.outputs)]
    tf2onnx.convert.from_graph_def(frozen.graph.as_graph_def(), None, *names, opset=17, output_path=str(path))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()])
    path.with_suffix(".tflite").write_bytes(converter.convert())
    return [({"image": images[:1]}, [function(images[:1]).numpy()])]


EXPORTERS = {
    "minilm_fp32": minilm,
    "minilm_dynamic_int8": minilm_dynamic_int8,
    "piper_ljspeech": piper,
    "vit_b16_fp32": vit,
    "whisper_tiny_encoder_fp32": whisper_tiny_encoder,
    "distilgpt2_fp32": distilgpt2,
    "keras_mobilenet_v3": lambda path: from_keras("MobileNetV3Large", path),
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
        for suffix in (".onnx", ".tflite", ".npz"):
            for file in Path(scratch).glob(f"*{suffix}"):
                file.replace(folder / file.name)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
