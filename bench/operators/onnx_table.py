"""The ONNX cases, at sizes from real networks."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto

from bench.operators.onnx_case import case
from bench.operators.operands import (
    boxes,
    byte_weights,
    distinct,
    fed,
    fixed,
    gains,
    given,
    half,
    integers,
    mask,
    plain_bytes,
    positive,
    quantized,
    quantized_weights,
    reshaped,
    scores,
    uniform,
    unit,
    weights,
)

# These are an early and a late feature map of an image network, a clip or a scan, and a transformer's tokens.
MAP, DEEP, VOLUME, TOKENS = (1, 64, 56, 56), (1, 256, 28, 28), (1, 32, 16, 32, 32), (1, 128, 768)
X, LATE, CLIP, T = uniform(*MAP), uniform(*DEEP), uniform(*VOLUME), uniform(*TOKENS)
GREY, PHOTO, HEADS = uniform(1, 1, 512, 512), uniform(1, 3, 480, 640), uniform(1, 12, 128, 64)
LOGITS, CLASSES, HIDDEN = uniform(8, 32000), uniform(1, 21, 128, 128), uniform(1, 128, 3072)
MASK, BYTES, U8 = mask(*MAP), plain_bytes(*MAP), quantized("uint8", *MAP)
I32, I64 = (integers(dtype, *MAP, low=1, high=1000) for dtype in ("int32", "int64"))
# These are a scale and a zero point, as the quantized operators take them for activations and for weights.
Q, QW = (1 / 32, np.uint8(128)), (1e-3, np.int8(0))
# Sums of many products need a wider range.
WIDE = quantized("uint8", reach=64)
MS = "com.microsoft."


def window(size: int, stride: int = 1, pad: int = 0, axes: int = 2) -> dict[str, Any]:
    return {"kernel_shape": [size] * axes, "strides": [stride] * axes, "pads": [pad] * 2 * axes}


def cell(gates: int, features: int, units: int, directions: int = 1) -> list[Any]:
    """The weights and the bias of a recurrent operator."""
    rows = gates * units
    return [
        weights(directions, rows, features),
        weights(directions, rows, units),
        weights(directions, 2 * rows),
    ]


UNARY = [
    *(
        case(name, X)
        for name in ("Abs", "Neg", "Sign", "Ceil", "Floor", "Round", "IsInf", "IsNaN", "Erf", "Exp")
    ),
    *(
        case(name, X)
        for name in ("Sin", "Cos", "Atan", "Sinh", "Cosh", "Asinh", "Tanh", "Sigmoid", "Softsign")
    ),
    *(case(name, X) for name in ("Relu", "LeakyRelu", "ThresholdedRelu", "Elu", "Celu", "Selu", "Shrink")),
    *(case(name, X) for name in ("HardSigmoid", "HardSwish", "Softplus", "Mish")),
    *(case(name, positive(*MAP)) for name in ("Log", "Sqrt", "Reciprocal")),
    *(case(name, unit(*MAP)) for name in ("Asin", "Acos", "Atanh", "Tan")),
    *(case(name, HIDDEN) for name in ("Gelu", MS + "Gelu", MS + "QuickGelu")),
    *(case(MS + name, HIDDEN, weights(3072)) for name in ("BiasGelu", "FastGelu")),
    *(case(name, half(*MAP)) for name in ("Relu", "Sigmoid")),
    *(case(name, U8, result=U8) for name in ("Sigmoid", "Tanh")),
    case("Acosh", uniform(*MAP, low=1)),
    case("Gelu tanh", HIDDEN, approximate="tanh"),
    case("Swish", X, version=24),
    case("Expm1", X, version=29, stand_in="c = Constant<value_float=1.0>() e = Exp(x0) y0 = Sub(e, c)"),
    case(
        "Log1p",
        positive(*MAP),
        version=29,
        stand_in="c = Constant<value_float=1.0>() s = Add(x0, c) y0 = Log(s)",
    ),
    case("Clip", X, 0.0, 3.0),
    case("Clip", I64, 10, 500),
    case("Abs", I32),
    case("Not", MASK),
    case("BitwiseNot", I32),
    case("Affine", X, alpha=2.0, beta=0.5, version=7),
    case("ImageScaler", PHOTO, scale=0.5, bias=[0.1, 0.2, 0.3], version=7),
    case(MS + "QLinearSigmoid", BYTES, *Q, 1 / 256, np.uint8(0), result=U8),
    case(MS + "QLinearLeakyRelu", BYTES, *Q, *Q, alpha=0.1, result=U8),
]

BINARY = [
    *(case(name, X, X) for name in ("Add", "Sub", "Mul", "Max", "Min")),
    *(case(name, X, X) for name in ("Greater", "GreaterOrEqual", "Less", "LessOrEqual")),
    *(case(name, X, X, X) for name in ("Sum", "Mean")),
    *(case(name, MASK, MASK) for name in ("And", "Or", "Xor")),
    *(case(name, I32, I32) for name in ("Add", "Div", "BitwiseAnd", "BitwiseOr", "BitwiseXor")),
    *(case(name, I64, I64) for name in ("Add", "Mul", "Mod", "Equal")),
    *(case(name, half(*MAP), half(*MAP)) for name in ("Add", "Mul")),
    case("Add by row", T, weights(768)),
    case("Mul by channel", X, uniform(1, 64, 1, 1)),
    case("Sub outer", uniform(512, 1), uniform(1, 512)),
    case("Div", X, positive(*MAP)),
    case("Mod", X, positive(*MAP), fmod=1),
    case("Pow square", X, 2.0),
    case("Pow constant", positive(*MAP), 0.3),
    case("Pow", positive(*MAP), X),
    case("PRelu", X, weights(64, 1, 1)),
    case("BitShift", integers("uint32", *MAP), integers("uint32", *MAP, high=16), direction="LEFT"),
    case("Where", MASK, X, X),
    case("Where attention mask", mask(1, 1, 128, 128), uniform(1, 12, 128, 128), 0.0),
    case("SwiGLU", T, T, version=28, stand_in="s = Sigmoid(x0) gate = Mul(x0, s) y0 = Mul(gate, x1)"),
    case("GeGLU", T, T, version=29, stand_in="gate = Gelu(x0) y0 = Mul(gate, x1)"),
    *(case(MS + name, BYTES, *Q, BYTES, *Q, 0.07, Q[1], result=U8) for name in ("QLinearAdd", "QLinearMul")),
    case(MS + "QLinearWhere", MASK, BYTES, *Q, BYTES, *Q, 0.04, Q[1], result=U8),
]

CONVERSIONS = [
    *(case("Cast to float", x, to=TensorProto.FLOAT) for x in (half(*MAP), BYTES, I64, MASK)),
    *(
        case(f"Cast to {to.lower()}", X, to=getattr(TensorProto, to))
        for to in ("FLOAT16", "INT32", "INT64", "BOOL")
    ),
    case("CastLike", I32, 1.0),
    *(case(domain + "QuantizeLinear", X, *Q, result=U8) for domain in ("", MS)),
    *(case(domain + "DequantizeLinear", BYTES, *Q) for domain in ("", MS)),
    case("QuantizeLinear by channel", X, gains(64), fixed(integers("int8", 64)), result=U8),
    case("QuantizeLinear to int16", X, 1e-3, np.int16(0), result=U8),
    case("DequantizeLinear by channel", integers("int8", *MAP), gains(64)),
    case("DynamicQuantizeLinear", HIDDEN, outputs=3, result=U8),
]

CONVOLUTIONS = [
    case("Conv 3x3", X, weights(64, 64, 3, 3), weights(64), **window(3, 1, 1)),
    case("Conv 1x1", LATE, weights(128, 256, 1, 1), weights(128)),
    case("Conv stem", uniform(1, 3, 224, 224), weights(64, 3, 7, 7), **window(7, 2, 3)),
    case("Conv depthwise", LATE, weights(256, 1, 3, 3), group=256, **window(3, 1, 1)),
    case("Conv grouped", LATE, weights(256, 8, 3, 3), group=32, **window(3, 1, 1)),
    case("Conv one channel", GREY, weights(1, 1, 5, 5), **window(5, 1, 2)),
    case("Conv 1-D dilated", uniform(1, 128, 1000), weights(128, 128, 7), dilations=[3], pads=[9, 9]),
    case("Conv 3-D", uniform(1, 32, 8, 28, 28), weights(32, 32, 3, 3, 3), weights(32), **window(3, 1, 1, 3)),
    case("Conv 3-D depthwise", CLIP, weights(32, 1, 3, 3, 3), group=32, **window(3, 1, 1, 3)),
    case("Conv weights as input", X, fed(weights(64, 64, 3, 3)), **window(3, 1, 1)),
    case("Conv bias as input", LATE, weights(128, 256, 1, 1), fed(weights(128))),
    case("Conv", half(*MAP), weights(64, 64, 3, 3, dtype="float16"), **window(3, 1, 1)),
    case("Conv", U8, quantized_weights(64, 64, 3, 3), result=U8, **window(3, 1, 1)),
    case("Conv 3-D", quantized("uint8", 1, 32, 8, 28, 28), quantized_weights(32, 32, 3, 3, 3), result=U8),
    case(MS + "FusedConv", X, weights(64, 64, 3, 3), weights(64), activation="Relu", **window(3, 1, 1)),
    case("QLinearConv", BYTES, *Q, byte_weights(64, 64, 3, 3), *QW, *Q, result=U8, **window(3, 1, 1)),
    case(
        "ConvInteger",
        BYTES,
        fixed(plain_bytes(64, 64, 3, 3)),
        fed(given(120, "uint8")),
        Q[1],
        **window(3, 1, 1),
    ),
    case(
        "ConvInteger 1-D", plain_bytes(1, 128, 1000), fixed(plain_bytes(128, 128, 7)), Q[1], Q[1], pads=[3, 3]
    ),
    case("ConvTranspose 2x2", LATE, weights(256, 128, 2, 2), weights(128), **window(2, 2)),
    case("ConvTranspose 4x4", X, weights(64, 32, 4, 4), weights(32), **window(4, 2, 1)),
    case("ConvTranspose grouped", X, weights(64, 16, 4, 4), group=4, **window(4, 2, 1)),
    case("ConvTranspose depthwise", X, weights(64, 1, 4, 4), group=64, **window(4, 2, 1)),
    case("ConvTranspose 1-D", uniform(1, 256, 200), weights(256, 128, 16), **window(16, 8, 4, 1)),
    case("ConvTranspose 3-D", uniform(1, 64, 8, 16, 16), weights(64, 32, 2, 2, 2), **window(2, 2, 0, 3)),
    case("ConvTranspose", U8, quantized_weights(64, 32, 4, 4, axis=1), result=U8, **window(4, 2, 1)),
    case(
        "DeformConv", uniform(1, 64, 28, 28), weights(64, 64, 3, 3), uniform(1, 18, 28, 28), **window(3, 1, 1)
    ),
    case("Col2Im", uniform(1, 32 * 9, 56 * 56), [56, 56], [3, 3], pads=[1] * 4),
]

PRODUCTS = [
    case("MatMul", T, weights(768, 768)),
    case("MatMul one row", uniform(1, 1024), weights(1024, 1024)),
    case("MatMul two activations", HEADS, uniform(1, 12, 64, 128)),
    case("MatMul", half(*TOKENS), weights(768, 768, dtype="float16")),
    case("MatMul", integers("int32", 128, 256), integers("int32", 256, 128)),
    case(
        "MatMul two activations", quantized("uint8", 3, 197, 64), quantized("uint8", 3, 64, 197), result=WIDE
    ),
    case("Gemm", uniform(128, 768), weights(768, 768), weights(768), transB=1),
    case("Gemm weights and bias as inputs", uniform(128, 768), uniform(768, 768), uniform(768), transB=1),
    case("Einsum attention", HEADS, HEADS, equation="bhqd,bhkd->bhqk"),
    case("Einsum masks", uniform(1, 100, 256), LATE, equation="bqc,bchw->bqhw"),
    case("Det", unit(4096, 3, 3)),
    case("MatMulInteger", plain_bytes(*TOKENS), byte_weights(768, 768), given(120, "uint8")),
    case("MatMulInteger two activations", plain_bytes(12, 128, 64), plain_bytes(12, 64, 128), Q[1], Q[1]),
    case("QLinearMatMul", plain_bytes(*TOKENS), *Q, byte_weights(768, 768), *QW, *Q, result=U8),
    case(
        "QLinearMatMul two activations",
        plain_bytes(3, 197, 64),
        *Q,
        plain_bytes(3, 64, 197),
        *Q,
        0.5,
        Q[1],
        result=U8,
    ),
    case(MS + "FusedGemm", uniform(128, 768), weights(768, 768), weights(768), activation="Relu"),
    case(MS + "FusedMatMul", HEADS, HEADS, alpha=0.125, transB=1),
    case(MS + "QGemm", plain_bytes(128, 768), *Q, byte_weights(768, 768), *QW, None, *Q, result=U8),
    case(MS + "DynamicQuantizeMatMul", T, byte_weights(768, 768), *QW, hybrid=True),
    case(MS + "MatMulIntegerToFloat", plain_bytes(*TOKENS), byte_weights(768, 768), Q[0], QW[0], Q[1], QW[1]),
    *(
        case(
            f"{MS}MatMulNBits {form}",
            uniform(rows, 1024),
            fixed(plain_bytes(1024, 32, 16)),
            weights(1024 * 32),
            K=1024,
            N=1024,
            bits=4,
            block_size=32,
            accuracy_level=4,
            hybrid=True,
        )
        for form, rows in (("one row", 1), ("prompt", 128))
    ),
]

POSITIONS, ANGLES = given([range(128)], "int64"), fixed(unit(512, 32))
NARROW = (1, 128, 384)

ATTENTION = [
    case("Attention", HEADS, HEADS, HEADS, version=23),
    case("Attention causal, grouped", HEADS, *[uniform(1, 4, 128, 64)] * 2, is_causal=1, version=23),
    case("Attention one query", uniform(1, 12, 1, 64), *[uniform(1, 12, 512, 64)] * 2, version=23),
    *(
        case(
            f"{MS}GroupQueryAttention {form}",
            uniform(1, new, 20 * 64),
            None,
            None,
            *[uniform(1, 4, past, 64)] * 2,
            given([past + new - 1], "int32"),
            given(past + new, "int32"),
            ANGLES,
            ANGLES,
            num_heads=12,
            kv_num_heads=4,
            do_rotary=1,
            outputs=3,
        )
        for form, past, new in (("one token", 511, 1), ("prompt", 128, 128))
    ),
    case(
        MS + "GatherBlockQuantized",
        fixed(plain_bytes(8192, 384)),
        POSITIONS,
        weights(8192, 24),
        block_size=32,
    ),
    case("RotaryEmbedding", HEADS, ANGLES, ANGLES, POSITIONS, version=23),
    case(MS + "RotaryEmbedding", HEADS, POSITIONS, ANGLES, ANGLES),
    case(MS + "Attention", uniform(*NARROW), weights(384, 1152), weights(1152), num_heads=12),
    case(MS + "MultiHeadAttention", T, T, T, num_heads=12),
    case(
        MS + "QAttention",
        plain_bytes(*NARROW),
        byte_weights(384, 1152),
        weights(1152),
        Q[0],
        QW[0],
        None,
        Q[1],
        QW[1],
        num_heads=12,
    ),
]

FRAMES = uniform(100, 1, 128)

RECURRENT = [
    case("RNN", FRAMES, *cell(1, 128, 256), hidden_size=256),
    case("GRU", FRAMES, *cell(3, 128, 256), hidden_size=256, linear_before_reset=1),
    case("GRU reset first, batch of 8", uniform(50, 8, 128), *cell(3, 128, 128), hidden_size=128),
    case("GRU one step", uniform(1, 1, 256), *cell(3, 256, 256), None, unit(1, 1, 256), hidden_size=256),
    case("GRU bidirectional", FRAMES, *cell(3, 128, 128, 2), hidden_size=128, direction="bidirectional"),
    case("LSTM", FRAMES, *cell(4, 128, 256), hidden_size=256),
    case("LSTM bidirectional", FRAMES, *cell(4, 128, 128, 2), hidden_size=128, direction="bidirectional"),
    case("LSTM peepholes", FRAMES, *cell(4, 128, 128), None, None, None, weights(1, 384), hidden_size=128),
    case(
        MS + "DynamicQuantizeLSTM",
        FRAMES,
        *[byte_weights(1, 128, 512)] * 2,
        weights(1, 1024),
        *[None] * 4,
        *[[1e-3], fixed(given([0], "int8"))] * 2,
        hidden_size=128,
        hybrid=True,
    ),
]

POOLS = [
    *(case(f"{name} 3x3", X, **window(3, 2, 1)) for name in ("MaxPool", "AveragePool", "LpPool")),
    *(
        case(f"{name} 13x13", uniform(1, 256, 20, 20), **window(13, 1, 6))
        for name in ("MaxPool", "AveragePool")
    ),
    *(case(f"{name} one channel", GREY, **window(3, 1, 1)) for name in ("MaxPool", "AveragePool")),
    *(
        case(f"{name} one channel, 15x15", uniform(1, 1, 128, 128), **window(15, 1, 7))
        for name in ("MaxPool", "AveragePool")
    ),
    *(
        case(f"{name} 1-D", uniform(1, 128, 2000), **window(4, 4, 0, 1))
        for name in ("MaxPool", "AveragePool")
    ),
    *(case(f"{name} 3-D", CLIP, **window(2, 2, 0, 3)) for name in ("MaxPool", "AveragePool")),
    *(case(name, LATE) for name in ("GlobalAveragePool", "GlobalMaxPool")),
    case("GlobalLpPool", LATE),
    case("MaxPool", BYTES, **window(3, 2, 1)),
    case("MaxPool with indices", X, outputs=2, **window(2, 2)),
    case(
        "MaxUnpool",
        LATE,
        reshaped(distinct("int64", 256 * 28 * 28, high=256 * 56 * 56), *DEEP),
        **window(2, 2),
    ),
    case(MS + "QLinearAveragePool", BYTES, *Q, *Q, result=U8, **window(3, 2, 1)),
    case(MS + "QLinearGlobalAveragePool", plain_bytes(1, 2048, 7, 7), *Q, *Q, result=U8),
]

NORMS = [
    case("BatchNormalization", X, gains(64), weights(64), weights(64), gains(64)),
    case("InstanceNormalization", X, gains(64), weights(64)),
    case("GroupNormalization", LATE, gains(256), weights(256), num_groups=32),
    case("LayerNormalization", T, gains(768), weights(768)),
    case("LayerNormalization", half(*TOKENS), fixed(half(768)), fixed(half(768))),
    case("RMSNormalization", T, gains(768), version=23),
    case("SimplifiedLayerNormalization", T, gains(768)),
    case(MS + "SkipLayerNormalization", T, T, gains(768), weights(768)),
    case(MS + "SkipSimplifiedLayerNormalization", T, T, gains(768)),
    case(
        MS + "EmbedLayerNormalization",
        integers("int32", 1, 128, high=4000),
        integers("int32", 1, 128, high=2),
        weights(4000, 384),
        weights(512, 384),
        weights(2, 384),
        gains(384),
        weights(384),
        outputs=2,
    ),
    case("MeanVarianceNormalization", X),
    case("LpNormalization", T),
    case("LpNormalization over channels", LATE, axis=1),
    case("LRN", uniform(1, 96, 27, 27), size=5),
    *(case(name, LOGITS) for name in ("Softmax", "LogSoftmax", "Hardmax")),
    *(case(f"{name} over channels", CLASSES, axis=1) for name in ("Softmax", "LogSoftmax")),
    case("Softmax attention", uniform(1, 12, 128, 128)),
    case("Softmax", half(1, 12, 128, 128)),
    case(
        MS + "QLinearSoftmax",
        plain_bytes(3, 197, 197),
        *Q,
        1 / 256,
        np.uint8(0),
        axis=-1,
        result=U8,
        opset=13,
    ),
]

REDUCTIONS = [
    *(
        case(f"Reduce{name}", T, [-1])
        for name in ("Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp")
    ),
    *(case(f"Reduce{name} over channels", X, [1]) for name in ("Sum", "Mean", "Max", "L2")),
    *(
        case(f"Reduce{name} over axes apart", uniform(8, 64, 28, 28), [0, 2, 3])
        for name in ("Sum", "Mean", "Max")
    ),
    *(case("ReduceSum", x, [-1]) for x in (I32, I64, half(*TOKENS))),
    case("ReduceSum over axes 1 and 3", X, [1, 3]),
    case("ReduceMin of all", X),
    case("ReduceMax", MASK, [1]),
    case("ReduceLogSum", positive(*TOKENS), [-1]),
    case("ReduceProd", uniform(*MAP, low=0.9, high=1.1), [1]),
    *(case(name, LOGITS, axis=-1) for name in ("ArgMax", "ArgMin")),
    case("ArgMax over channels", CLASSES, axis=1),
    case("CumSum", T, -1),
    case("CumSum over rows", T, 1),
    case("CumSum", integers("int64", 64, 512), 1),
    case("CumProd", uniform(*TOKENS, low=0.9, high=1.1), -1, version=26),
    case("TopK 50 of 32000", LOGITS, [50], outputs=2),
    case("TopK 300 of 8400", uniform(1, 8400), [300], outputs=2),
    case("TopK 2 of 64", uniform(1024, 64), [2], outputs=2),
    case("TopK whole sort", uniform(1, 8400), [8400], outputs=2),
    case("Unique", integers("int64", 20000, high=2000), outputs=4),
    case("NonZero", mask(512, 512, share=0.1)),
    case(
        "NonMaxSuppression 80 classes",
        reshaped(boxes(8400, 640), 1, 8400, 4),
        scores(1, 80, 8400, passing=300),
        [100],
        [0.45],
        [0.5],
    ),
    case(
        "NonMaxSuppression proposals",
        reshaped(boxes(2000, 640), 1, 2000, 4),
        positive(1, 1, 2000),
        [300],
        [0.7],
    ),
]

MOVES = [
    *(case("Transpose to channels last", x, perm=[0, 2, 3, 1]) for x in (BYTES, half(*MAP), X, I64)),
    *(
        case("Transpose matrix", x)
        for x in (plain_bytes(768, 512), uniform(768, 512), integers("int64", 768, 512))
    ),
    case("Transpose heads", uniform(1, 128, 12, 64), perm=[0, 2, 1, 3]),
    case("Transpose photo", plain_bytes(1, 480, 640, 3), perm=[0, 3, 1, 2]),
    case("Concat", X, X, axis=1),
    case("Concat short rows", uniform(8400, 4), uniform(8400, 2), axis=1),
    case(MS + "QLinearConcat", *Q, BYTES, *Q, BYTES, 0.02, Q[1], axis=1, result=U8),
    case("Split", uniform(1, 128, 2304), axis=2, num_outputs=3, outputs=3),
    case("Slice", HIDDEN, [0], [1536], [2]),
    case("Slice every other", PHOTO, [0, 0], [480, 640], [2, 3], [2, 2]),
    *(case(f"Pad {mode}", X, [0, 0, 2, 2] * 2, mode=mode) for mode in ("constant", "reflect", "edge")),
    case("Crop", PHOTO, border=[16] * 4, version=7),
    case("CenterCropPad", PHOTO, [448, 448], axes=[2, 3]),
    case("Expand", uniform(1, 4, 1, 256, 64), [1, 4, 3, 256, 64]),
    case("Tile", uniform(1, 64, 28, 28), [1, 1, 2, 2]),
    case("DepthToSpace", X, blocksize=2, mode="CRD"),
    case("SpaceToDepth", X, blocksize=2),
    case("Trilu", uniform(512, 512)),
    case("ReverseSequence", uniform(100, 8, 256), integers("int64", 8, low=50)),
    case("Range", given(0, "int64"), 100000, 1),
    case("OneHot", integers("int64", 256, high=1000), 1000, [0.0, 1.0]),
    case("Compress", uniform(8400, 84), mask(8400, share=0.1), axis=0),
    case("Gather rows", weights(4000, 768), integers("int64", 1, 256, high=4000)),
    case("Gather columns", T, integers("int64", 384, high=768), axis=2),
    case("GatherElements", T, integers("int64", *TOKENS, high=768), axis=2),
    case("GatherND", uniform(64, 64, 128), integers("int64", 2000, 2, high=64)),
    case("Scatter", T, distinct("int64", 1, 128, 64, high=768), uniform(1, 128, 64), axis=2, version=10),
    case("ScatterElements", T, distinct("int64", 1, 128, 64, high=768), uniform(1, 128, 64), axis=2),
    case(
        "ScatterElements add",
        uniform(1000, 64),
        integers("int64", 4000, 64, high=1000),
        uniform(4000, 64),
        reduction="add",
    ),
    case(
        "ScatterND",
        uniform(4096, 64),
        reshaped(distinct("int64", 1000, high=4096), 1000, 1),
        uniform(1000, 64),
    ),
    case("TensorScatter", uniform(1, 12, 512, 64), uniform(1, 12, 1, 64), given([100], "int64"), version=24),
]

DOUBLE, SMALL = [1.0, 1.0, 2.0, 2.0], [1, 3, 224, 224]

SAMPLING = [
    *(
        case(f"Resize {mode}", uniform(1, 64, 40, 40), None, DOUBLE, mode=mode)
        for mode in ("nearest", "linear")
    ),
    *(case(f"Resize {mode} photo", PHOTO, None, None, SMALL, mode=mode) for mode in ("linear", "cubic")),
    *(
        case(f"Resize {mode} antialiased", PHOTO, None, None, SMALL, mode=mode, antialias=1)
        for mode in ("linear", "cubic")
    ),
    case("Resize trilinear", uniform(1, 16, 8, 16, 16), None, [*DOUBLE, 2.0], mode="linear"),
    case("Resize linear", U8, None, DOUBLE, mode="linear", result=U8),
    case("Upsample", uniform(1, 64, 40, 40), DOUBLE, version=9),
    *(case(f"GridSample {mode}", X, unit(1, 56, 56, 2), mode=mode) for mode in ("linear", "nearest")),
    case("AffineGrid", unit(1, 2, 3), [1, 3, 256, 256]),
    case(
        "RoiAlign",
        LATE,
        boxes(32, 28),
        fixed(integers("int64", 32, high=1)),
        output_height=7,
        output_width=7,
        sampling_ratio=2,
    ),
]

SPECTRA = [
    case("DFT real, 512", uniform(100, 512, 1), onesided=1),
    case("DFT real, 400", uniform(20, 400, 1), onesided=1),
    case("DFT complex inverse", uniform(64, 1024, 2), inverse=1),
    case("STFT 512", uniform(1, 16000, 1), 160, gains(512)),
    case("STFT 400", uniform(1, 4000, 1), 160, gains(400)),
    case("STFT 20", uniform(1, 6000, 1), 5, gains(20)),
]

CASES = [
    *UNARY,
    *BINARY,
    *CONVERSIONS,
    *CONVOLUTIONS,
    *PRODUCTS,
    *ATTENTION,
    *RECURRENT,
    *POOLS,
    *NORMS,
    *REDUCTIONS,
    *MOVES,
    *SAMPLING,
    *SPECTRA,
]
