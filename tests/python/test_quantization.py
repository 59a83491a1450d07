"""The quantizer on generated models. ONNX Runtime without optimizations is the oracle."""

import functools
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import ulna
from bench.quantizer.errors import in_onnx_runtime, in_ulna, relative_error, worst_error
from counted_time import counted_time
from ulna.quantization import quantize
from ulna.quantization.__main__ import main
from ulna.quantization._folder import read_folder
from ulna.quantization._judge import Comparison
from ulna.quantization._statistics import Histogram
from ulna.quantization._weights import round_keeping_sums

CLOCK = "ulna.quantization._timing.measure"
PICTURE = (1, 32, 12, 12)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(CLOCK, counted_time)


class Net:
    """Builds a model. An array among a node's inputs becomes a constant."""

    def __init__(self, dtype=np.float32):
        self.nodes, self.constants, self.dtype = [], [], dtype
        self.rng = np.random.default_rng(7)

    def constant(self, array):
        array = array.astype(self.dtype) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __call__(self, kind, *inputs, name=None, **attributes):
        name = name or f"v{len(self.nodes)}"
        inputs = [each if isinstance(each, str) else self.constant(np.asarray(each)) for each in inputs]
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def weights(self, *shape):
        return self.rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))

    def conv(self, x, inputs=32, outputs=32, **attributes):
        weights = self.weights(outputs, inputs, 3, 3)
        return self("Conv", x, weights, self.weights(outputs) / 4, pads=[1] * 4, **attributes)

    def save(self, folder, inputs, outputs, opset=17, types=None, **options):
        """`inputs` gives shapes, and `outputs` ranks."""

        def port(name, shape):
            dtype = np.dtype((types or {}).get(name, self.dtype))
            return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)

        ports = [port(*each) for each in inputs.items()], [port(k, [None] * n) for k, n in outputs.items()]
        graph = helper.make_graph(self.nodes, "net", *ports, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
        onnx.save(model, folder / "float.onnx", **options)
        return folder / "float.onnx"


def noise(count, seed=0, shape=PICTURE, dtype=np.float32):
    rng = np.random.default_rng(seed)
    return ({"x": rng.normal(size=shape).astype(dtype)} for _ in range(count))


def residual(folder, dtype=np.float32, **options):
    net = Net(dtype)
    statistics = [net.rng.uniform(0.5, 1.5, 32) for _ in range(4)]
    x = net("Relu", net("BatchNormalization", net.conv("x"), *statistics))
    x = net("Relu", net("Add", net.conv(net("Relu", net.conv(x, inputs=8, group=4))), x))
    x = net("MaxPool", net("Concat", x, net.conv(x), axis=1), kernel_shape=[2, 2], strides=[2, 2])
    net.conv(x, inputs=64, name="y")
    return net.save(folder, {"x": PICTURE}, {"y": 4}, **options)


def kept_promise(model, samples, max_error=0.05):
    """Quantizes, and holds the file against the oracle. `samples` takes a count and a seed."""
    output = model.with_name("small.onnx")
    report = quantize(model, samples(24, 0), output, max_error=max_error, threads=1)
    assert report.written, report
    onnx.checker.check_model(output, full_check=True)
    unseen = list(samples(12, 1))
    expected = in_onnx_runtime(model, unseen)
    for run in (in_ulna, in_onnx_runtime):
        assert 0 < worst_error(run(output, unseen), expected) < max_error
    return report, output


def float_layers(report):
    return {layer.name: layer.reason for layer in report.float_layers}


@pytest.mark.parametrize(
    "options",
    [{}, {"opset": 9}, {"opset": 21}, {"save_as_external_data": True, "size_threshold": 0}],
    ids=["plain", "old opset", "new opset", "external data"],
)
def test_a_network_runs_in_integers_within_the_bound(tmp_path, options):
    report, output = kept_promise(residual(tmp_path, **options), noise)
    assert len(report.quantized_layers) == 5 and not report.float_layers
    assert (report.calibration_samples, report.held_out_samples) == (16, 8)
    assert report.bytes_after == output.stat().st_size < report.bytes_before / 2
    steps = ulna._native.plan(ulna.load(output), next(noise(1)))["steps"]
    assert {step["integer"] for step in steps if "(Conv)" in str(step["nodes"]) and step["operations"]} == {
        True
    }
    # The report's figure is the same measure as the oracle's, on other samples.
    actual, expected = (in_onnx_runtime(path, noise(12, 1)) for path in (output, tmp_path / "float.onnx"))
    assert report.errors["y"] == pytest.approx(worst_error(actual, expected), rel=0.1)


def test_half_floats_keep_their_ports(tmp_path):
    _, output = kept_promise(residual(tmp_path, np.float16), functools.partial(noise, dtype=np.float16))
    session = ulna.load(output)
    assert [port.dtype for port in session.inputs + session.outputs] == [np.float16] * 2


def test_a_transformer_with_integer_inputs_and_open_shapes(tmp_path):
    net = Net()
    x = net("Gather", net.weights(50, 64) * 8, "ids")
    q, k, v = (net("Add", net.weights(64) / 8, net("MatMul", x, net.weights(64, 64))) for _ in range(3))
    scores = net("MatMul", net("Mul", q, 0.125), net("Transpose", k, perm=[0, 2, 1]), name="scores")
    masked = net("Where", "mask", scores, -np.inf)
    x = net("LayerNormalization", net("Add", x, net("MatMul", net("Softmax", masked), v)), np.ones(64))
    narrow = net.constant(net.weights(128, 64))
    weights = net("Cast", net("Cast", net("Transpose", narrow), to=TensorProto.FLOAT16), to=TensorProto.FLOAT)
    net("MatMul", net("Relu", net("MatMul", x, weights)), net.weights(128, 64), name="y")
    types = {"ids": np.int64, "mask": bool}
    model = net.save(tmp_path, {"ids": [1, "n"], "mask": ["n", "n"]}, {"y": 3}, types=types)

    def samples(count, seed):
        rng = np.random.default_rng(seed)
        for length in rng.integers(8, 24, count):
            yield {"ids": rng.integers(0, 50, (1, length)), "mask": np.tri(length, dtype=bool)}

    report, _ = kept_promise(model, samples)
    assert len(report.quantized_layers) == 5 and "constant weights" in float_layers(report)["scores"]


def test_other_forms_of_layers(tmp_path):
    net = Net()
    x = net("Conv", "x", net.weights(64, 32, 3), strides=[2])
    x = net("Relu", net("Div", net("Sub", x, net.weights(64, 1)), net.rng.uniform(1, 2, (1, 64, 1))))
    x = net("ConvTranspose", x, net.weights(64, 32, 2), net.weights(32), strides=[2])
    # This constant runs along the time axis, so it is no bias.
    x = net("Flatten", net("Add", x, net.weights(32)))
    x = net("Gemm", x, net.weights(1024, 128) / 3, net.weights(1, 128), alpha=0.5, beta=2.0)
    net("Gemm", net("Relu", x), net.weights(128, 128), transB=1, name="y")
    model = net.save(tmp_path, {"x": ["batch", 32, 33]}, {"y": 2})
    report, _ = kept_promise(model, functools.partial(noise, shape=(4, 32, 33)))
    assert not report.float_layers


def test_a_subgraph_stays_in_float_and_sees_true_values(tmp_path):
    net = Net()
    x = net("Relu", net("Mul", net.conv("x"), np.geomspace(0.1, 1, 32).reshape(32, 1, 1)))
    inner = helper.make_node("Conv", [x, net.constant(net.weights(32, 32, 1, 1))], ["inner"])
    branch = helper.make_graph([inner], "branch", [], [helper.make_tensor_value_info("inner", 1, None)])
    net(
        "If",
        net("Less", net("ReduceMin", "x", keepdims=0), 0.0),
        then_branch=branch,
        else_branch=branch,
        name="z",
    )
    net.conv(x, name="y")
    report, _ = kept_promise(net.save(tmp_path, {"x": PICTURE}, {"y": 4, "z": 4}), noise)
    assert float_layers(report) == {"inner": "it is inside an If, Loop or Scan"}


def with_a_fragile_layer(net):
    """One channel of its input is huge and unused, so 8 bits leave nothing of the others."""
    x = net("Mul", "x", np.array([300.0] + [1.0] * 31).reshape(32, 1, 1))
    weights = net.weights(8, 32, 3, 3)
    weights[:, 0] = 0
    return net("Conv", x, weights, pads=[1] * 4, name="fragile")


def test_the_layer_with_the_error_stays_in_float(tmp_path):
    net = Net()
    net.conv(net("Relu", net.conv(with_a_fragile_layer(net), inputs=8)), name="y")
    report, _ = kept_promise(net.save(tmp_path, {"x": PICTURE}, {"y": 4}), noise)
    assert float_layers(report) == {"fragile": "it adds too much error for the time that it saves"}
    assert "too much error" in str(report) and "fragile (Conv)" in str(report)


@pytest.mark.parametrize("is_flattened", [False, True])
def test_small_scores_beside_large_boxes_are_judged_by_themselves(tmp_path, is_flattened):
    net = Net()
    boxes = net("Mul", net.conv("x"), 1000.0 if is_flattened else 2.0)
    y = net("Concat", boxes, with_a_fragile_layer(net), axis=1)
    # After a reshape only the values show the parts. Without one, only the graph does.
    y = net("Reshape", y, [1, 40, -1]) if is_flattened else y
    net("Transpose", y, perm=[0, 2, 1] if is_flattened else [0, 2, 3, 1], name="y")
    model = net.save(tmp_path, {"x": PICTURE}, {"y": 3 if is_flattened else 4})
    report, output = kept_promise(model, noise)
    assert list(float_layers(report)) == ["fragile"] and any(
        name.endswith(" 32:40]") for name in report.errors
    )
    scores = ([y[..., 32:] for y in in_ulna(path, noise(4, 1))[0]] for path in (output, model))
    assert relative_error(*scores) < 0.05


def test_channels_of_unlike_sizes_are_equalized(tmp_path):
    net = Net()
    sizes = np.geomspace(1, 30, 32)
    x = net("Relu", net("Mul", net.conv("x"), sizes.reshape(32, 1, 1)))
    net("Conv", x, net.weights(32, 32, 3, 3) / sizes.reshape(32, 1, 1), name="y")
    report, _ = kept_promise(net.save(tmp_path, {"x": PICTURE}, {"y": 4}), noise, 0.035)
    assert not report.float_layers


def test_the_bias_makes_up_for_rounded_weights(tmp_path):
    """Each small weight rounds to 0, which would take 40% from every result."""
    net = Net()
    weights = np.full((256, 64), 0.003)
    weights[0] = 1
    net("MatMul", "x", weights, name="y")

    def samples(count, seed):
        return ({"x": 1 + feed["x"] / 10} for feed in noise(count, seed, (16, 256)))

    kept_promise(net.save(tmp_path, {"x": [16, 256]}, {"y": 2}), samples, 0.01)


def test_a_layer_that_is_slower_in_int8_stays_in_float(tmp_path, monkeypatch):
    def slow_for_one(trials, seconds):
        is_it = "'slow (Conv)'" in str(ulna._native.plan(*trials[0])) and len(trials) > 2
        return counted_time(trials, seconds, integer_cost=3 if is_it else 0.25)

    monkeypatch.setattr(CLOCK, slow_for_one)
    net = Net()
    net.conv(net.conv(net.conv("x"), outputs=48, name="slow"), inputs=48, name="y")
    report, _ = kept_promise(net.save(tmp_path, {"x": PICTURE}, {"y": 4}), noise)
    assert float_layers(report) == {"slow": "int8 does not make it faster"}


@pytest.mark.parametrize(
    ("max_error", "clock", "cause"),
    [
        (1e-4, counted_time, "no layer is within an error of 0.0001"),
        (0.05, functools.partial(counted_time, integer_cost=2), "int8 makes no layer faster"),
        (0.05, lambda trials, _: counted_time(trials, 0, 0.25 if len(trials) > 2 else 2), "the model faster"),
    ],
)
def test_nothing_is_written_if_nothing_is_gained(tmp_path, monkeypatch, capsys, max_error, clock, cause):
    monkeypatch.setattr(CLOCK, clock)
    model, output = residual(tmp_path), tmp_path / "small.onnx"
    output.write_bytes(b"precious")
    report = quantize(model, noise(12), output, max_error=max_error)
    assert not report.written and not report.quantized_layers and len(report.float_layers) == 5
    assert cause in str(report) and cause in capsys.readouterr().err
    assert output.read_bytes() == b"precious" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ([], "there are no samples"),
        (list(noise(3)), r"too few samples \(3\)"),
        (
            [*noise(5), *noise(1, shape=(32, 12, 12))],
            r"sample 5: .*\(1, 32, 12, 12\), but got \(32, 12, 12\)",
        ),
        (list(noise(5, dtype=np.float64)), "sample 0: input 'x' takes float32"),
        ([{"z": np.zeros(PICTURE, np.float32)}], r"has \['z'\], but the model's inputs are \['x'\]"),
        ([{"x": np.full(PICTURE, np.nan, np.float32)}], "holds a NaN"),
        ([np.zeros(PICTURE, np.float32)], "must be a dict"),
        (next(noise(1)), "must be an iterable of dicts"),
    ],
)
def test_bad_samples(tmp_path, samples, cause):
    with pytest.raises(ulna.Error, match=cause):
        quantize(residual(tmp_path), samples, tmp_path / "small.onnx")
    assert len(list(tmp_path.iterdir())) == 1


def test_the_input_is_never_overwritten(tmp_path):
    model = residual(tmp_path, save_as_external_data=True, location="weights")
    (tmp_path / "link.onnx").symlink_to(model)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for output in before:
        with pytest.raises(ulna.Error, match="would overwrite the input"):
            quantize(model, noise(8), output)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_quantized_model_is_refused(tmp_path):
    net = Net()
    net("DequantizeLinear", net("QuantizeLinear", "x", 0.1), 0.1, name="y")
    with pytest.raises(ulna.Error, match="already quantized"):
        quantize(net.save(tmp_path, {"x": PICTURE}, {"y": 4}), noise(8), tmp_path / "small.onnx")


def test_another_format_is_refused(tmp_path, cli):
    cli("convert", residual(tmp_path), tmp_path / "model.armnn")
    with pytest.raises(ulna.Error, match="is not an ONNX model"):
        quantize(tmp_path / "model.armnn", noise(8), tmp_path / "small.onnx")


@pytest.mark.parametrize("max_error", [0, -1, np.nan, np.inf])
def test_a_bad_bound_is_refused(tmp_path, max_error):
    with pytest.raises(ulna.Error, match="max_error must be a positive number"):
        quantize(residual(tmp_path), noise(8), tmp_path / "small.onnx", max_error=max_error)


def test_memory_does_not_grow_with_the_samples(tmp_path):
    net = Net()
    net.conv("x", name="y")
    model = net.save(tmp_path, {"x": PICTURE}, {"y": 4})

    def peak(count):
        tracemalloc.start()
        try:
            quantize(model, noise(count), tmp_path / "small.onnx", threads=1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # The further samples hold 8 MB.
    assert peak(500) - peak(50) < 2e6


def test_the_margin_covers_other_samples_when_errors_have_a_long_tail():
    rng = np.random.default_rng(0)
    draws = [Comparison(rng.lognormal(0, 1.5, (32, 1)), np.ones((32, 1))) for _ in range(1000)]
    pairs = list(zip(draws[::2], draws[1::2], strict=True))
    assert np.mean([seen.upper_error >= unseen.errors[0] for seen, unseen in pairs]) > 0.9


def test_a_histogram_does_not_depend_on_the_order_of_its_values():
    values = np.random.default_rng(0).uniform(-1, 3, 100_000).astype(np.float32)
    at_once, growing = Histogram(), Histogram()
    at_once.add(values)
    for chunk in np.split(values[np.abs(values).argsort()], 100):
        growing.add(chunk)
    assert growing.best_range() == at_once.best_range() == pytest.approx((-1, 3), abs=1e-3)


def test_a_range_has_room_unless_it_is_a_true_limit():
    pixels, activations = Histogram(), Histogram()
    for index in range(20):
        pixels.add(np.linspace(0, 255, 256, dtype=np.float32))
        activations.add(np.linspace(0, 100 + index / 20, 256, dtype=np.float32))
    assert pixels.safe_range() == (0, 255)
    assert activations.safe_range() == pytest.approx((0, 1.4 * 100.95))


def test_the_rounding_errors_of_a_filter_cancel():
    exact = np.random.default_rng(0).uniform(-100, 100, (500, 9))
    errors = round_keeping_sums(exact) - exact
    assert np.abs(errors.sum(1)).max() <= 0.5 and np.abs(errors).max() < 1


def test_onnx_is_needed_only_to_quantize(python):
    program = """import sys; sys.modules["onnx"] = None; import ulna
try: ulna.quantization.quantize("a.onnx", [], "b.onnx")
except ulna.Error as error: print(error)"""
    assert "pip install onnx" in python("-c", program)


@pytest.fixture
def pictures(tmp_path):
    """A model of pictures, and a folder of them."""
    net = Net()
    net.conv(net("Relu", net.conv("x", inputs=3)), name="y")
    folder = tmp_path / "my pictures"
    folder.mkdir()
    for index in range(24):
        Image.fromarray(net.rng.integers(0, 256, (16, 16, 3), np.uint8)).save(folder / f"{index:02}.png")
    (folder / "Thumbs.db").write_bytes(b"\0")
    return net.save(tmp_path, {"x": [1, 3, 16, 16]}, {"y": 4}), folder


def test_pictures_are_read_as_ulna_run_reads_them(pictures):
    model, folder = pictures
    pixels = np.array([np.asarray(Image.open(folder / f"{index:02}.png")) for index in range(24)])
    guess = (pixels - [123.675, 116.28, 103.53]) / [58.395, 57.12, 57.375]
    given = (pixels[..., ::-1] - [1, 2, 3]) / 2
    for flags, expected in ([], guess), (["--mean=1,2,3", "--std=2", "--bgr"], given):
        actual = np.concatenate([feed["x"] for feed in read_folder(folder, model, flags)])
        np.testing.assert_allclose(actual, expected.transpose(0, 3, 1, 2), rtol=1e-6)


def test_the_command_on_pictures(pictures, tmp_path, capfd):
    words = [*map(str, pictures), str(tmp_path / "small.onnx"), "--mean", "128", "--std", "64", "--bgr"]
    assert main([*words, "--max-error", "1e-5"]) == 3 and not (tmp_path / "small.onnx").exists()
    assert "nothing was written" in capfd.readouterr().out
    assert main(words) == 0 and (tmp_path / "small.onnx").exists()
    report, progress = capfd.readouterr()
    assert all(word in report for word in ("2 of 2 layers in int8", "Error", "Time", "Size"))
    assert "BGR" in progress and "(pixel - 128) / 64" in progress and "16 of 16" in progress
    (pictures[1] / "03.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    assert main(words) == 1 and "3.png" in capfd.readouterr().err


@pytest.mark.parametrize("ending", ["npy", "npz"])
def test_the_command_on_arrays(tmp_path, capfd, ending):
    def save(name, array):
        path = folder / f"{name}.{ending}"
        np.save(path, array) if ending == "npy" else np.savez(path, x=array)

    folder = tmp_path / "samples"
    folder.mkdir()
    words = [str(residual(tmp_path)), str(folder), str(tmp_path / "small.onnx"), "--quiet"]
    assert main(words) == 1 and "there are no samples" in capfd.readouterr().err
    for index, feed in enumerate(noise(12)):
        save(index, feed["x"])
    assert main(words) == 0 and capfd.readouterr().err == ""
    save("wrong", np.zeros((1, 3), np.float32))
    assert main(words) == 1 and f"wrong.{ending}" in capfd.readouterr().err
