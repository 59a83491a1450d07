"""What the commands make of a model: classes, boxes, names of dimensions, and the profile's summary."""

import csv
import json
import re
import shlex

import numpy as np
import pytest
from flatbuffers import flexbuffers

from onnx_cases import build, floats, oracle
from test_cli import DEMO_RUN, SHAPE_NAMES, identity, in_scratch_folder, noise_picture, save  # noqa: F401
from tflite_cases import LiteRT, frozen, operand, result
from tflite_writer import Op, Subgraph, model_of, pack

EDGES = ("top", "left", "bottom", "right")


def test_a_classifier_without_labels_prints_its_top_classes(cli):
    lines = cli(*DEMO_RUN).stdout.splitlines()
    assert len(lines) == 6 and lines[1].split()[1:] == [f"#{SHAPE_NAMES.index('star')}"]


@pytest.mark.parametrize(
    ("body", "outputs", "is_ranked", "shows_values"),
    [
        ("y = MatMul(x, w)", ("y",), True, True),
        ("z = MatMul(x, w) s = Softmax(z) y = Flatten(s)", ("y", "z"), True, False),
        ("z = MatMul(x, w) y = Relu(z)", ("y", "z"), False, True),
    ],
)
def test_which_outputs_count_as_scores(cli, body, outputs, is_ranked, shows_values):
    x = floats(1, 4)
    model = build(body, {"x": x}, {"w": floats(4, 20)}, outputs).SerializeToString()
    np.save("x.npy", x)
    arguments = ("run", save("m.onnx", model), "x.npy")
    first, *others = json.loads(cli(*arguments, "--json").stdout)["outputs"]
    best = np.argsort(-oracle(model).run(None, {"x": x})[0][0])[:5].tolist()
    assert [score["index"] for score in first.get("top", [])] == (best if is_ranked else [])
    assert len(first["values"]) == 20 and not any("top" in output for output in others)
    assert ("mean" in cli(*arguments).stdout.split("z:")[0]) == shows_values


def detector(order=(0, 1, 2, 3), **changes):
    """The arguments that run a detector of 4 classes, and LiteRT's scores, classes and boxes."""
    options = {
        "max_detections": 30,
        "max_classes_per_detection": 1,
        "nms_score_threshold": 0.9,
        "nms_iou_threshold": 0.5,
        "num_classes": 4,
        **{f"{axis}_scale": 5.0 for axis in "yxhw"},
    } | changes
    inputs = [operand("f32", (1, 20, 4)), operand("f32", (1, 20, 5), 0, 1)]
    anchors, outputs = frozen(operand("f32", (20, 4), 0.2, 0.7)), [result("f32") for _ in order]
    op = Op("TFLite_Detection_PostProcess", [*inputs, anchors], outputs, flexbuffers.Dumps(options))
    model = pack(model_of(Subgraph([op], inputs, [outputs[i] for i in order])))
    np.save("offsets.npy", inputs[0].feed)
    np.save("scores.npy", inputs[1].feed)
    made = dict(zip(order, LiteRT(model).run(*(x.feed for x in inputs)), strict=True))
    places = int(made[3][0]) * options["max_classes_per_detection"]
    found = np.column_stack([made[2][0], made[1][0], made[0][0]])[:places]
    return ("run", save("m.tflite", model), "offsets.npy", "scores.npy"), found[np.argsort(-found[:, 0])]


@pytest.mark.parametrize(
    "changes",
    [{}, {"order": (2, 0, 3, 1)}, {"use_regular_nms": True}, {"max_classes_per_detection": 2}],
    ids=str,
)
def test_a_detector_prints_litert_s_boxes(cli, changes):
    arguments, expected = detector(**changes)
    assert 1 < len(expected) < 30
    report = json.loads(cli(*arguments, "--json").stdout)
    rows = [[box["score"], box["index"], *map(box["box"].get, EDGES)] for box in report["detections"]]
    np.testing.assert_allclose(rows, expected, atol=1e-5)
    assert all("values" in output for output in report["outputs"])
    header, *lines = cli(*arguments).stdout.replace("#", "").splitlines()
    assert header.split() == ["score", "class", *EDGES]
    np.testing.assert_allclose(np.loadtxt(lines), expected, atol=1e-4)
    assert cli(*arguments, "--top", 1).stdout.count("#") == 1


@pytest.mark.parametrize("first", ["", "???\n", "background\n"])
def test_a_detector_s_labels(cli, first):
    arguments, expected = detector()
    labels = save("labels.txt", f"{first}a\nb\nc\nd".encode())
    found = json.loads(cli(*arguments, "--labels", labels, "--json").stdout)["detections"]
    assert [box["label"] for box in found] == ["abcd"[int(index)] for index in expected[:, 1]]


def test_labels_of_another_detector_are_not_used(cli):
    done = cli(*detector()[0], "--labels", save("labels.txt", b"ant\n" * 30))
    assert "ant" not in done.stdout and "detects 4 classes" in done.stderr


def test_a_detector_that_finds_nothing(cli):
    arguments, _ = detector(nms_score_threshold=2.0)
    assert cli(*arguments).stdout == "nothing detected\n"
    assert json.loads(cli(*arguments, "--json").stdout)["detections"] == []


@pytest.mark.parametrize("labels", [None, "coco_labels_90.txt"])
def test_a_real_detector(cli, test_data, labels):
    models, name = test_data / "models", "ssd_mobilenet_v1_coco_uint8.tflite"
    with open(models / "EXPECTED.tsv") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["model"] == name][:2]
    flags = ["--labels", models / "inputs" / labels] if labels else []
    done = cli("run", models / name, *(models / "inputs" / row["photo"] for row in rows), *flags, "--json")
    for row, line in zip(rows, done.stdout.splitlines(), strict=True):
        best = json.loads(line)["detections"][0]
        assert (best["index"], best["label"]) == (int(row["top_index"]), row["top_label"])
        edges = np.float32(row["detail"].split("=")[1].split(","))
        np.testing.assert_allclose([best["box"][edge] for edge in EDGES], edges, atol=0.02)


def test_inspect_shows_the_names_of_dimensions(cli):
    model = build("y = Relu(x)", {"x": floats(1, 3, 4, 5)}, open_axes=(0, 2, 3))
    dims = model.graph.input[0].type.tensor_type.shape.dim
    dims[0].dim_param, dims[3].dim_param = "batch", "width\x1b"
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    path = save("m.onnx", model.SerializeToString())
    assert cli("inspect", path).stdout.count("f32[batch,3,?,width\\x1b]") == 2
    (port,) = json.loads(cli("inspect", path, "--json").stdout)["inputs"]
    assert (port["shape"], port["dimension_names"]) == ([-1, 3, -1, -1], ["batch", None, None, "width\x1b"])


def test_profile_starts_with_its_summary_and_shows_the_slowest_steps(cli):
    body = " ".join(f"v{i + 1} = Softmax<axis = {i % 2}>(v{i})" for i in range(14))
    model = save("m.onnx", build(body, {"v0": floats(9, 9)}, outputs=("v14",)).SerializeToString())

    def steps(*flags):
        text = cli("profile", model, "--runs", 1, "--backend", "reference", *flags).stdout
        assert re.match(r"A run takes .* in 14 steps", text)
        rows = re.findall(r"^ *(\d+) .*? ([\d.]+)% ", text.split("\n\n")[-1], re.MULTILINE)
        return [int(step) for step, _ in rows], [float(share) for _, share in rows]

    _, shares = steps()
    assert len(shares) == 10 and shares == sorted(shares, reverse=True)
    assert steps("--all")[0] == list(range(14))


@pytest.mark.parametrize("command", ["bench", "profile"])
@pytest.mark.parametrize(
    ("shape", "example"),
    [
        ((-1, 3, -1, -1), "1x3x224x224"),
        ((1, -1, -1, 3), "1x224x224x3"),
        ((-1, 3, 48, -1), "1x3x48x224"),
        ((-1, -1, 3), "224x224x3"),
    ],
)
def test_a_picture_of_one_pixel_is_not_timed(cli, command, shape, example):
    model = identity("float32", shape, "it's $x")
    advice = shlex.split(cli(command, model, status=1).stderr.split("as in")[1])
    assert advice == ["--shape", f"it's $x={example}"]
    noise_picture("x.png")
    for remedy in (advice, ["x.png"]):
        cli(command, model, *remedy, "--runs", 1)


@pytest.mark.parametrize("shape", [(-1, 3, 8, 8), (-1, -1), (-1, 4, -1, 64), (-1, 1, -1)], ids=str)
def test_other_open_dimensions_are_taken_as_one(cli, shape):
    assert "--shape changes that" in cli("bench", identity("float32", shape), "--runs", 1).stderr


def test_an_unknown_command_is_called_that(cli):
    message = cli("benchmark", "model.onnx", "--json", status=2).stderr
    assert "unknown command 'benchmark'" in message and "run, bench" in message
    assert "ulna run 'my model'" in cli(save("my model", b""), status=2).stderr
