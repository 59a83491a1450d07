"""Exports a Keras application with seeded random weights: TFLite and ONNX, each in fp32 and int8."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from numpy.typing import NDArray
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from bench.catalogue import Network
from bench.quantize import CALIBRATION_IMAGES, write_qdq

IMAGE_SHAPE = (224, 224, 3)


def settle_weights(model: Any, images: NDArray[np.float32], rng: np.random.Generator) -> None:
    """Gives an untrained network the statistics of a trained one.

    Left alone, activations vanish or explode with depth. So each batch norm takes its statistics from the
    images, and a positive offset that keeps the network from amplifying rounding errors layer by layer.
    """
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.gamma.assign(rng.uniform(0.5, 1.0, layer.gamma.shape))
            layer.beta.assign(rng.uniform(0.5, 1.5, layer.beta.shape))
    model(images, training=True)


def write_tflite(function: Any, images: NDArray[np.float32] | None, path: Path) -> None:
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()])
    if images is not None:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([image[None]] for image in images)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    path.write_bytes(converter.convert())


def write_onnx(function: Any, path: Path) -> None:
    # Frozen first, or the exporter makes inputs of the constants that EfficientNet normalises by.
    frozen = convert_variables_to_constants_v2(function.get_concrete_function())
    inputs, outputs = ([tensor.name for tensor in tensors] for tensors in (frozen.inputs, frozen.outputs))
    tf2onnx.convert.from_graph_def(
        frozen.graph.as_graph_def(),
        input_names=inputs,
        output_names=outputs,
        tensors_to_rename={inputs[0]: "image"},
        opset=17,
        output_path=str(path),
    )


def make_network(application: str) -> tuple[Any, NDArray[np.float32]]:
    """The network as a function of one image, and some images that suit it."""
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    images = rng.uniform(-1, 1, (CALIBRATION_IMAGES, *IMAGE_SHAPE)).astype(np.float32)
    # MobileNetV3 would otherwise take pixels from 0 to 255.
    options = {"include_preprocessing": False} if application.startswith("MobileNetV3") else {}
    # Logits, since a softmax over 1,000 untrained classes would quantize to all zeros.
    model = getattr(keras.applications, application)(
        weights=None, input_shape=IMAGE_SHAPE, classifier_activation=None, **options
    )
    settle_weights(model, images, rng)
    signature = [tf.TensorSpec((1, *IMAGE_SHAPE), tf.float32, name="image")]
    return tf.function(lambda image: model(image, training=False), input_signature=signature), images


def export(network: Network, folder: Path) -> None:
    function, images = make_network(network.source)
    write_tflite(function, None, network.file(folder, "fp32", ".tflite"))
    write_tflite(function, images, network.file(folder, "int8", ".tflite"))
    onnx_file = network.file(folder, "fp32", ".onnx")
    write_onnx(function, onnx_file)
    write_qdq(onnx_file, images[:, None], network.file(folder, "int8", ".onnx"))
