"""What the tests of real models need for the opencl backend."""

import pytest

import ulna
from tflite_cases import fallbacks

# A CPU's driver takes up to a minute to compile a whole model, so only these run on every change.
QUICK = ("resnet8_cifar10_int8", "lstm_mnist_fp32", "mnist_cntk")
# The operators that may run elsewhere. Any other model runs strictly. The lists may only shrink.
FALLBACKS = {}


def marks_for(name):
    return [] if name in QUICK else [pytest.mark.full]


def on_opencl(name, model, feeds, **options):
    session = ulna.load(model, backends=["opencl"], strict=name not in FALLBACKS, **options)
    assert fallbacks(session, feeds) <= FALLBACKS.get(name, set())
    return session
