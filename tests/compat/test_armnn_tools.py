"""ExecuteNetwork, ArmnnConverter, `ulna convert` to .armnn, PyArmNN's calls, and a photo server's."""

import json
import os
import re
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser

import ulna
import ulna.compat.pyarmnn as ann
from programs import BUILD, ROOT, call, pkg_config
from tflite_cases import FP32, LiteRT, assert_agrees, operand, result, rng
from tflite_writer import Op, Subgraph, Tensor, model_of, pack, write

DEMO = ROOT / "examples/demo/shapes.tflite"


def execute(*arguments, **options):
    return call(BUILD / "bin/ExecuteNetwork", "-c", "CpuAcc", *arguments, **options)


def convert(*arguments, **options):
    return call(BUILD / "bin/ArmnnConverter", *arguments, **options)


def onnx_file(path, graph, **weights):
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> g {graph}')
    for name, value in weights.items():
        array = rng.uniform(-1, 1, value).astype(np.float32) if isinstance(value, tuple) else value
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    onnx.save(model, path)
    return path


def random_inputs(ports):
    def make(port):
        values = rng.uniform(-1, 1, [size or 1 for size in port.shape])
        return (values if port.dtype.kind == "f" else abs(values) * 127).astype(port.dtype)

    return [make(port) for port in ports]


def on_onnxruntime(path, *inputs):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, dict(zip((port.name for port in session.get_inputs()), inputs, strict=True)))


# ---- Saving

GRAPHS = {
    "grouped": ("[1,4,6,6]", "[1,6,4,4]", "y = Conv<group=2>(x, w, b)", {"w": (6, 2, 3, 3), "b": (6,)}),
    "line": (
        "[1,4,9]",
        "[1,3,4]",
        "c = Conv<pads=[1,0]>(x, w) y = MaxPool<kernel_shape=[2], strides=[2]>(c)",
        {"w": (3, 4, 3)},
    ),
    "volume": (
        "[1,2,4,4,4]",
        "[1,3,2,2,2]",
        "c = Conv(x, w) y = AveragePool<kernel_shape=[2,2,2]>(c)",
        {"w": (3, 2, 2, 2, 2)},
    ),
    "transposed": (
        "[1,2,3,3]",
        "[1,4,8,8]",
        "y = ConvTranspose<strides=[2,2], output_padding=[1,1]>(x, w)",
        {"w": (2, 4, 3, 3)},
    ),
    "shuffled": ("[2,8,3,3]", "[2,2,6,6]", "y = DepthToSpace<blocksize=2>(x)", {}),
    "backwards": (
        "[5,4]",
        "[3,4]",
        "y = Slice(x, a, b, c, d)",
        dict(zip("abcd", np.int64([[-1], [-9], [0], [-2]]), strict=True)),
    ),
    "functions": (
        "[9]",
        "[9]",
        'a = Mish(x) b = HardSigmoid(a) c = Reciprocal(b) y = Gelu<approximate="tanh">(c)',
        {},
    ),
    "greatest": (
        "[3,4]",
        "[3,4]",
        "a = ArgMax<axis=1>(x) b = Cast<to=1>(a) y = Expand(b, s)",
        {"s": np.int64([3, 4])},
    ),
    "attention": (
        "[1,2,5,8]",
        "[1,2,5,8]",
        """n = LayerNormalization(x, g, b) q = MatMul(n, w) k = Transpose<perm=[0,1,3,2]>(n) s = MatMul(q, k)
           p = Softmax(s) y = MatMul(p, x)""",
        {"g": (8,), "b": (8,), "w": (8, 8)},
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_operators_without_a_layer_of_their_own_are_spelled_out(name, tmp_path, cli):
    given, result, body, weights = GRAPHS[name]
    model = onnx_file(tmp_path / "m.onnx", f"(float{given} x) => (float{result} y) {{ {body} }}", **weights)
    cli("convert", model, tmp_path / "m.armnn")
    saved = ulna.load(tmp_path / "m.armnn")
    inputs = random_inputs(saved.inputs)
    assert_agrees(saved.run(*inputs)[0], on_onnxruntime(model, *inputs)[0], FP32)


def test_a_table_of_bytes_is_saved_exactly(tmp_path):
    body = """r = DequantizeLinear(x, s, z) g = Sigmoid(r) q = QuantizeLinear(g, t, z)
              h = DequantizeLinear(q, t, z) m = Mul(r, h) y = QuantizeLinear(m, s, z)"""
    scales = {"s": np.array(0.05, np.float32), "t": np.array(0.01, np.float32), "z": np.array(3, np.int8)}
    model = onnx_file(tmp_path / "m.onnx", f"(int8[256] x) => (int8[256] y) {{ {body} }}", **scales)
    convert("-m", model, "-p", tmp_path / "m.armnn")
    every = np.arange(-128, 128, dtype=np.int8)
    np.testing.assert_array_equal(ulna.load(tmp_path / "m.armnn").run(every), ulna.load(model).run(every))


def test_a_node_that_cannot_be_saved_is_named_and_nothing_is_lost(tmp_path, cli):
    model = onnx_file(tmp_path / "m.onnx", "(float[3] x) => (float[3] y) { [odd] y = Tan(x) }")
    target = tmp_path / "m.armnn"
    target.write_text("before")
    assert "odd (Tan)" in cli("convert", model, target, status=1).stderr
    assert "odd (Tan)" in convert("-m", model, "-p", target, status=1).stderr
    assert target.read_text() == "before"
    assert execute("-m", model).stdout.startswith("y: 0.000000 0.000000 0.000000 \n")


REFUSED = {
    "lstm_mnist_fp32": "reads state",
    "micro_speech_lstm_int8": "reads state",
    "wake_word_okay_nabu_int8": "reads state",
}
SAVED = [
    "blazeface_short_fp16.tflite",
    "deeplabv3_257_fp32.tflite",
    "fastestdet_coco.onnx",
    "kws_dscnn_int16x8.tflite",
    "mobilenet_v2_224_int8.tflite",
    "movenet_lightning_int8.tflite",
    "resnet8_cifar10_int8.tflite",
    "selfie_segmentation_fp16.tflite",
    "ssd_mobilenet_v1_coco_uint8.tflite",
    "ultraface_rfb_320.onnx",
]


@pytest.mark.parametrize("name", SAVED)
def test_real_models_reload_with_the_same_outputs(name, test_data, tmp_path):
    convert("-m", test_data / "models" / name, "-p", tmp_path / "m.armnn")
    original, saved = ulna.load(test_data / "models" / name), ulna.load(tmp_path / "m.armnn")
    assert [port.name for port in saved.inputs + saved.outputs] == [
        p.name for p in original.inputs + original.outputs
    ]
    inputs = random_inputs(saved.inputs)
    for got, wanted in zip(saved.run(*inputs), original.run(*inputs), strict=True):
        assert_agrees(got, wanted, FP32 if wanted.dtype.kind == "f" else None)


@pytest.mark.parametrize("name", REFUSED)
def test_real_models_that_cannot_be_saved_still_run(name, test_data, tmp_path):
    model = test_data / f"models/{name}.tflite"
    assert REFUSED[name] in convert("-m", model, "-p", tmp_path / "m.armnn", status=1).stderr
    session = ulna.load(model)
    (x,) = random_inputs(session.inputs)
    np.save(tmp_path / "x.npy", x)
    execute("-m", model, "-d", tmp_path / "x.npy", "-I", 2, "-w", tmp_path / "y.npy")
    session.run(x)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), session.run(x)[0])


# ---- ExecuteNetwork


@pytest.fixture
def pair(tmp_path):
    return onnx_file(
        tmp_path / "m.onnx",
        "(float[N,2] a, float[1,2] b) => (float[N,2] d, float[N,2] s) { d = Sub(a, b) s = Add(a, b) }",
    )


def texts(folder, *contents):
    for i, content in enumerate(contents):
        (folder / f"{i}.txt").write_bytes(content.encode())
    return ",".join(str(folder / f"{i}.txt") for i in range(len(contents)))


@pytest.mark.parametrize(
    "text", ["1.5 -2", "\ufeff1.5,\t-2\r\n\r\n", "\n+15e-1:\n\n-2.\n", "x, Float32 : 1.5 -2 ", '"1.5";"-2"']
)
def test_text_reads_the_same_however_it_is_saved(pair, tmp_path, text):
    done = execute("-m", pair, "-d", texts(tmp_path, text, "1 1"))
    assert done.stdout.startswith("d: 0.500000 -3.000000 \ns: 2.500000 -1.000000 \n")
    assert done.stderr == ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n2x", "0.txt: line 2, value 2: '2x' is not a number"),
        ("1 -1e39", "0.txt: line 1, value 2: -1e39 is no f32\n"),
        ("1,5;", "0.txt: line 1 has commas beside semicolons"),
        ("1,5 2,5", "0.txt: it holds 4 values, but the shape [1,2] takes 2; line 1: '1,5' may be one"),
        ('"1,5"', "0.txt: line 1, value 1: '1' has a comma after it within quotes"),
        ("II*\0", "0.txt: this is a TIFF picture"),
        ("1 \x9b", "'\\u009b' is not a number"),
    ],
)
def test_bad_text_is_an_error_that_names_the_place(pair, tmp_path, text, message):
    assert message in execute("-m", pair, "-d", texts(tmp_path, text, "1 1"), status=1).stderr


def test_64_bit_integers_are_printed_exactly(tmp_path):
    model = onnx_file(tmp_path / "m.onnx", "(int64[1] x) => (int64[1] y) { y = Mul(x, x) }")
    assert execute("-m", model, "-d", texts(tmp_path, "1000000001")).stdout.startswith(f"y: {1000000001**2} ")


def test_names_shapes_iterations_and_files(pair, tmp_path):
    files = [tmp_path / "first", tmp_path / "second"]
    flags = [
        "-m",
        pair,
        "-i",
        "b,a",
        "-s",
        "1,2:2,2",
        "-o",
        "d",
        "-I",
        2,
        "-N",
        "-d",
        texts(tmp_path, "1 1", "1 2 3 4", "0.25 0", "1 2 3 4"),
    ]
    assert "d:" not in execute(*flags, "-w", f"{files[0]},{files[1]}").stdout
    assert [file.read_text() for file in files] == ["d, Float32 : 0 1 2 3 ", "d, Float32 : 0.75 2 2.75 4 "]
    errors = [
        float(line.split()[-1])
        for line in execute(*flags, "-C", files[0], "-B", "CpuRef").stdout.splitlines()
        if "Byte level" in line
    ]
    assert [error > 0 for error in errors] == [False, False, False, True]


def test_quantized_values_are_stored_integers_unless_asked(tmp_path):
    x, y = (Tensor("uint8", (2,), scale=0.5, zero=10) for _ in range(2))
    x.feed = np.zeros(2, np.uint8)
    model = tmp_path / "m.tflite"
    model.write_bytes(write(Op("RELU", [x], [y])))
    assert execute("-m", model, "-d", texts(tmp_path, "7 200")).stdout.splitlines()[0].endswith(": 10 200 ")
    assert (
        execute("-m", model, "-qld", texts(tmp_path, "-1 2.5"))
        .stdout.splitlines()[0]
        .endswith(": 0.000000 2.500000 ")
    )
    assert "value 2: 256 is no u8" in execute("-m", model, "-d", texts(tmp_path, "7 256"), status=1).stderr


@pytest.mark.parametrize("flag", ["--tuning-path", "--cached-network-filepath"])
def test_gpu_programs_are_kept_beside_a_named_file_unless_the_cache_is_named(
    pair, flag, tmp_path, monkeypatch
):
    command = BUILD / "bin/ExecuteNetwork", "-m", pair, "-c", "GpuAcc", flag, tmp_path / "gpu.ann"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "usual"))
    monkeypatch.setenv("ULNA_CACHE", str(tmp_path / "named"))
    call(*command)
    assert not (tmp_path / "ulna-cache").exists()
    monkeypatch.delenv("ULNA_CACHE")
    call(*command)
    assert list((tmp_path / "ulna-cache").iterdir())


def test_flags_without_effect_warn_and_wrong_ones_fail(pair):
    warnings = execute(
        "-m", pair, "--enable-fast-math", "--MLGOTuningFilePath=x", "-T", "delegate", "-c", "EthosNAcc"
    ).stderr
    for part in ("--enable-fast-math", "--MLGOTuningFilePath", "--tflite-executor", "the backend EthosNAcc"):
        assert f"{part} has no effect" in warnings
    assert "no flag --turbo" in execute("-m", pair, "--turbo", status=2).stderr
    assert "cannot be 'two'" in execute("-m", pair, "-I", "two", status=2).stderr
    assert "'b.txt' belongs to no flag" in execute("-m", pair, "-d", "a.txt", "b.txt", status=2).stderr
    assert "--iterations" in execute("-m", pair, "-I", status=2).stderr
    assert "d: " in execute("-m", pair, "--do-not-print-output=false").stdout
    assert "No effect: " in execute("--help").stdout
    assert "missing.onnx" in execute("-m", "missing.onnx", status=1).stderr


def events(node):
    for key, value in node.items():
        if isinstance(value, dict) and value["type"] == "Event":
            yield key, value
            yield from events(value)


def test_profile_layers_and_side_files(tmp_path):
    model = tmp_path / "m.tflite"
    model.write_bytes(DEMO.read_bytes())
    execute("-m", model, "--serialize-to-armnn", "-v")
    assert "Convolution2d" in (tmp_path / "m.dot").read_text()
    printed = execute("-m", tmp_path / "m.armnn", "-Ne", "-I", 3, "--output-network-details").stdout
    profile = json.loads(printed[printed.index("{") :])["ArmNN"]
    assert list(profile) == [
        "Graph",
        "optimize_measurements_#1",
        "loaded_network_measurements_#2",
        "inference_measurements_#3",
    ]
    assert any(layer.get("DataLayout") == "NHWC" for layer in profile["Graph"])
    parsed = execute("-m", model, "-Ne", "--output-network-details-only").stdout
    assert "Convolution2d" in {
        layer["Type"] for layer in json.loads(parsed[parsed.index("{") :])["ArmNN"]["Graph"]
    }
    steps = [(key, event) for key, event in events(profile) if key.startswith("NeonWorkload_Execute")]
    assert steps
    for key, event in steps:
        assert len(event[f"Wall clock time_#{key.rpartition('#')[2]}"]["raw"]) == 3
    lines = [
        json.loads(line) for line in execute("-m", model, "-Np").stdout.splitlines() if line.startswith("{")
    ]
    assert len(lines) > 3
    assert all(list(np.shape(line["data"])) == line["shape"] for line in lines)
    execute("-m", model, "-NF", env=os.environ | {"TMPDIR": str(tmp_path)})
    written = [json.loads(path.read_text()) for path in tmp_path.glob("ArmNNIntermediateLayerOutputs/*")]
    assert written and all(line["data"] in [each["data"] for each in lines] for line in written)


# ---- PyArmNN


@pytest.mark.parametrize("ending", ["tflite", "armnn"])
def test_the_calls_of_a_pyarmnn_sample(ending, tmp_path):
    tflite = ann.ITfLiteParser()
    network = tflite.CreateNetworkFromBinaryFile(str(DEMO))
    graph = tflite.GetSubgraphCount() - 1
    reader = tflite
    if ending == "armnn":
        convert("-m", DEMO, "-p", tmp_path / "m.armnn")
        reader = ann.IDeserializer()
        network = reader.CreateNetworkFromBinary(str(tmp_path / "m.armnn"))
    given = reader.GetNetworkInputBindingInfo(graph, tflite.GetSubgraphInputTensorNames(graph)[0])
    result = reader.GetNetworkOutputBindingInfo(graph, tflite.GetSubgraphOutputTensorNames(graph)[0])
    runtime = ann.IRuntime(ann.CreationOptions())
    with pytest.warns(UserWarning, match="VsiNpu"):
        backends = [ann.BackendId("VsiNpu"), ann.BackendId("CpuAcc"), ann.BackendId("CpuRef")]
        optimized, messages = ann.Optimize(network, backends, runtime.GetDeviceSpec(), ann.OptimizerOptions())
    assert len(messages) == 1
    id_, _ = runtime.LoadNetwork(optimized)

    (x,) = random_inputs(ulna.load(DEMO).inputs)
    assert tuple(given[1].GetShape()) == x.shape
    outputs = ann.make_output_tensors([result])
    runtime.EnqueueWorkload(id_, ann.make_input_tensors([given], [x]), outputs)
    wanted = LiteRT(DEMO.read_bytes()).run(x)[0]
    assert_agrees(
        ann.workload_tensors_to_ndarray(outputs)[0], wanted, FP32 if wanted.dtype.kind == "f" else None, 2
    )
    with pytest.raises(TypeError):
        ann.make_input_tensors([given], [x.astype(np.float64)])
    with pytest.raises(RuntimeError, match="none of the inputs"):
        reader.GetNetworkInputBindingInfo(0, "missing")
    assert ann.quantize(-1.25, 0.5, 1, "int8") == -2


def test_pyarmnn_warns_of_an_option_that_turns_something_off():
    group = ann.BackendOptions(ann.BackendId("CpuAcc"), [ann.BackendOption("SveEnabled", False)])
    network = ann.ITfLiteParser().CreateNetworkFromBinaryFile(DEMO)
    with pytest.warns(UserWarning, match="SveEnabled=False has no effect"):
        ann.Optimize(network, ["CpuAcc"], ann.IDeviceSpec(), ann.OptimizerOptions(m_ModelOptions=[group]))


def test_pyarmnn_finds_a_gpu_and_says_when_there_is_none(tmp_path):
    assert {"CpuAcc", "CpuRef", "GpuAcc", "GpuFsa"} <= ann.IDeviceSpec().GetSupportedBackends()
    # In a process of its own, since OpenCL looks for drivers once.
    script = f"""import ulna.compat.pyarmnn as ann
network = ann.ITfLiteParser().CreateNetworkFromBinaryFile({str(DEMO)!r})
ann.Optimize(network, ["GpuAcc"], ann.IDeviceSpec())"""
    environment = os.environ | {"OCL_ICD_VENDORS": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    assert "none of the preferred" in call(sys.executable, "-c", script, env=environment, status=1).stderr
    assert "GpuAcc has no effect" in execute("-m", DEMO, "-c", "GpuAcc", env=environment).stderr


# ---- A photo server


@pytest.fixture(scope="module")
def server(installed, tmp_path_factory):
    program = tmp_path_factory.mktemp("server") / "server"
    flags = pkg_config(installed, "--cflags", "--libs", "ulna-armnn")
    call("c++", "-std=c++17", ROOT / "compat/armnn/tests/photo_server.cpp", *flags, "-o", program)
    return program


def served(server, model, x, folder):
    """The output, once it is known that the GPU took every step, and that only options were warned of."""
    x.tofile(folder / "x")
    done = call(server, model, folder / "x", folder / "y", folder)
    names = [key.split()[0] for key, _ in events(json.loads(done.stdout)["ArmNN"])]
    assert {name for name in names if "Workload" in name} == {"ClWorkload_Execute"}
    assert [line.split()[3].split("=")[0] for line in done.stderr.splitlines()] == [
        "MemoryOptimizerStrategy",
        "FastMathEnabled",
        "SaveCachedNetwork",
        "AllowExpandedDims",
    ]
    return np.fromfile(folder / "y", np.float32)[None]


@pytest.mark.parametrize("ending", ["armnn", "onnx"])
def test_a_photo_server_runs_wholly_on_the_gpu(server, ending, tmp_path):
    body = "c = Conv<strides=[2,2]>(x, w, b) p = PRelu(c, a) r = Add(p, c) f = Flatten(r) y = Gemm(f, v)"
    weights = {"w": (8, 3, 3, 3), "b": (8,), "a": (8, 1, 1), "v": (392, 16)}
    model = onnx_file(tmp_path / "m.onnx", f"(float[1,3,16,16] x) => (float[1,16] y) {{ {body} }}", **weights)
    convert("-f", "onnx-binary", "-m", model, "-i", "x", "-o", "y", "-p", tmp_path / "m.armnn")
    x = rng.uniform(-1, 1, (1, 3, 16, 16)).astype(np.float32)
    assert_agrees(served(server, tmp_path / f"m.{ending}", x, tmp_path), on_onnxruntime(model, x)[0], FP32)


@pytest.mark.full
def test_a_photo_server_runs_a_real_model_wholly_on_the_gpu(server, test_data, tmp_path):
    model = test_data / "models/mobilenet_v1_025_224_fp32.tflite"
    convert("-m", model, "-p", tmp_path / "m.armnn")
    x = rng.uniform(-1, 1, (1, 224, 224, 3)).astype(np.float32)
    assert_agrees(
        served(server, tmp_path / "m.armnn", x, tmp_path), LiteRT(model.read_bytes()).run(x)[0], FP32
    )


@pytest.mark.parametrize(("zero_points", "reported"), [([0], "QAsymmS8"), ([], "QSymmS8")])
def test_the_parser_tells_signed_bytes_apart_by_their_zero_points(tmp_path, zero_points, reported):
    x = operand("i8", (2, 3), -4, 4)
    model = model_of(Subgraph([Op("DEQUANTIZE", [x], [result("f32")])]))
    model.subgraphs[0].tensors[0].quantization.zeroPoint = zero_points
    (tmp_path / "model.tflite").write_bytes(pack(model))
    details = execute("-m", tmp_path / "model.tflite", "-e", "--output-network-details").stdout
    assert set(re.findall(r"Q\w+S8", details)) == {reported}
