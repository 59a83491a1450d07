"""The `ulna` command, as a user types it."""

import json
import os

import numpy as np
import pytest
from PIL import Image, ImageOps

from conftest import ROOT
from onnx_cases import build, floats
from tflite_cases import like, operand, result, rng
from tflite_writer import Op, Subgraph, Tensor, model_of, pack, table, write

DEMO = ROOT / "examples/demo"
DEMO_RUN = ("run", DEMO / "shapes.tflite", DEMO / "star.png")
SHAPE_NAMES = (DEMO / "labels.txt").read_text().split()


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, content):
    with open(name, "wb") as file:
        file.write(content)
    return name


def identity(dtype, shape, name="x", **fields):
    """A model whose output is its input, which shows what the command made of a file."""
    x = Tensor(dtype, [abs(dim) for dim in shape], name=name, extra={"shapeSignature": list(shape)}, **fields)
    return save("identity.tflite", pack(model_of(Subgraph([], [x], [x]))))


def difference():
    a, b = Tensor("float32", (2,), name="a"), Tensor("float32", (2,), name="b")
    op = Op("SUB", [a, b], [Tensor("float32", name="a minus b")], table("SubOptions"))
    return save("difference.tflite", pack(model_of(Subgraph([op], [a, b]))))


@pytest.fixture
def output(cli):
    def run(*arguments):
        cli("run", *arguments, "--output-dir", "out/new")
        return np.load("out/new/output_0.npy")

    return run


def noise_picture(name, mode="RGB", size=(50, 30)):
    picture = Image.fromarray(rng.integers(0, 256, (size[1], size[0], 4), np.uint8)).convert(mode)
    picture.save(name)
    return picture


def test_demo_names_the_star(cli):
    done = cli(*DEMO_RUN, "--labels", DEMO / "labels.txt")
    assert done.stdout.splitlines()[1].split()[-1] == "star"
    assert len(done.stdout.splitlines()) == 6
    assert "160x160 picture as 32x32 RGB" in done.stderr


def test_mobilenet_names_the_cat(cli, test_data):
    models = test_data / "models"
    labels = models / "inputs/imagenet_labels_1001.txt"
    done = cli("run", models / "mobilenet_v2_224_uint8.tflite", models / "inputs/cat.png", "--labels", labels)
    assert done.stdout.splitlines()[1].endswith("Egyptian cat")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + "\r\n".join(SHAPE_NAMES) + "\r\n\r\n",
        "\r".join(SHAPE_NAMES),
        " \n".join(SHAPE_NAMES),
        "\n".join(["background", *SHAPE_NAMES]),
    ],
)
def test_labels_as_people_save_them(cli, text):
    done = cli(*DEMO_RUN, "--labels", save("labels.txt", text.encode()), "--top", 6, "--json")
    top = json.loads(done.stdout)["outputs"][0]["top"]
    assert {score["index"]: score["label"] for score in top} == dict(enumerate(SHAPE_NAMES))


def test_labels_that_do_not_fit(cli):
    assert "2 labels" in cli(*DEMO_RUN, "--labels", save("two.txt", b"a\nb\n")).stderr
    assert "UTF-16" in cli(*DEMO_RUN, "--labels", save("wide.txt", "a\n".encode("utf-16")), status=1).stderr


@pytest.mark.parametrize(
    "dtype", ["float32", "float16", "float64", "int8", "uint8", "int16", "int64", "bool"]
)
@pytest.mark.parametrize("shape", [(), (5,), (2, 3, 4)], ids=str)
def test_npy_comes_back_unchanged(output, dtype, shape):
    array = operand(dtype, shape, 0, 100).feed
    np.save("x.npy", array)
    np.testing.assert_array_equal(output(identity(dtype, shape), "x.npy"), array, strict=True)


@pytest.mark.parametrize("change", [np.asfortranarray, lambda array: array.astype(">f4")])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_as_people_save_it(output, change, version):
    array = operand("f32", (2, 3, 4)).feed
    with open("X.NPY", "wb") as file:
        np.lib.format.write_array(file, change(array), version)
    np.testing.assert_array_equal(output(identity("float32", (2, -1, 4)), "X.NPY"), array)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((2, 3)), "type f64, but input 'x' takes f32"),
        (np.zeros((3, 2), np.float32), "shape [3,2], but input 'x' takes [2,3]"),
        (np.zeros((2, 3), np.complex64), "not real numbers"),
        (np.array(["cat"]), "not real numbers"),
    ],
)
def test_npy_that_does_not_suit(cli, array, cause):
    np.save("x.npy", array)
    message = cli("run", identity("float32", (2, 3)), "x.npy", status=1).stderr
    assert "x.npy" in message and cause in message


@pytest.mark.parametrize("size", [7, 40, 130])
def test_truncated_npy(cli, tmp_path, size):
    np.save("x.npy", np.zeros(4, np.float32))
    save("x.npy", (tmp_path / "x.npy").read_bytes()[:size])
    assert "truncated" in cli("run", identity("float32", (4,)), "x.npy", status=1).stderr


def test_raw_bytes(cli, output):
    save("x.BIN", np.arange(6, dtype=np.int16).tobytes())
    assert output(identity("int16", (-1, 2)), "x.BIN").tolist() == [[0, 1], [2, 3], [4, 5]]
    assert "holds 6 values" in cli("run", identity("int16", (4,)), "x.BIN", status=1).stderr


def test_a_file_that_is_not_what_its_ending_says(cli, output):
    model = identity("uint8", (-1,))
    with open("x.bin", "wb") as file:
        np.save(file, np.uint8([1, 2]))
    assert output(model, "x.bin").tolist() == [1, 2]
    pointer = save("x.bin", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n")
    assert "Git LFS pointer" in cli("run", model, pointer, status=1).stderr
    assert "numpy.save" in cli("run", model, save("x.npy", b"1 2"), status=1).stderr


@pytest.mark.parametrize(
    "text", ["1 -2.5\n3e2 +4\n", "\ufeff1,-2.5\r\n300,4\r\n", "# note\n[[1, -2.5], [300, 4]]"]
)
def test_numbers_as_text(output, text):
    assert output(identity("float32", (2, 2)), save("x.txt", text.encode())).tolist() == [[1, -2.5], [300, 4]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"1\n2x", "line 2: '2x'"),
        (b"1 256", "cannot hold 256"),
        (b"1 0.5", "cannot hold 0.5"),
        (b"", "empty"),
        (b"1,0;2,0", "decimal commas"),
        (b"1,(2)", "'2' stands alone in parentheses"),
        (b'"1,200"', "without grouping"),
        ("\ufeff1 2".encode("utf-16-be"), "UTF-16"),
        (b"1,,2", "'2' follows an empty cell"),
        (b"1, ,2", "'2' follows an empty cell"),
        (b"1\n,2", "line 2: '2' follows an empty cell"),
        (b"1,2,#DIV/0!", "'#DIV/0!' is not a number"),
    ],
)
def test_text_that_does_not_suit(cli, text, cause):
    assert cause in cli("run", identity("uint8", (2,)), save("x.txt", text), status=1).stderr


@pytest.mark.parametrize(
    ("text", "dtype", "shape"),
    [
        ("0,5 1,25 3,75", "float32", (1, -1)),
        ("0,5 1,25 3,75", "float32", (6,)),
        ("0,5\n-1,25\n3\n", "float32", (-1,)),
        ("0,5\t2", "float32", (-1,)),
        ("[0,5, 1,25]", "float32", (-1,)),
        ("1,5e-3", "float32", (-1,)),
        ("1.234,5\n2,5", "float32", (-1, 1)),
        ("1,234.5 7.5", "float32", (-1,)),
        ("950\n1,200,000", "int32", (-1,)),
    ],
)
def test_commas_that_may_be_within_numbers_are_refused(cli, text, dtype, shape):
    message = cli("run", identity(dtype, shape), save("x.txt", text.encode()), status=1).stderr
    assert "may be one number or several" in message


@pytest.mark.parametrize(
    ("text", "dtype", "shape"),
    [
        ("1,2,3,4", "float32", (-1,)),
        ("1, 2, 3, 4", "float32", (-1,)),
        ("1,2\n3,4", "float32", (-1, 2)),
        ("1,2\n3,4", "float32", (4,)),
        ("1,2\n3,4", "int32", (-1,)),
        ("1.0,2.0 3.0,4.0", "float32", (-1,)),
        ("[[1,2], [3,4]]", "float32", (-1,)),
    ],
)
def test_commas_that_plainly_separate(output, text, dtype, shape):
    assert output(identity(dtype, shape), save("x.txt", text.encode())).ravel().tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("1\t\t2\n3\t\t4", 1),
        ("1\t2\n\t3\n4\t\n", 2),
        ("1\t2\r\n3\t\r\n4\t\r\n", 2),
        ("1\t2\n\t\n3\t4", 2),
        ("1,2,\n3,4,\n", 1),
        ('"1","2"\n"3",""\n"4",""', 2),
        ("1;2\n3; \n4;", 2),
        ("1,2\n,\n3,4", 2),
    ],
)
def test_an_empty_cell_is_refused_unless_the_shape_counts_the_values(cli, output, text, line):
    path = save("x.txt", text.encode())
    assert f"line {line} has an empty cell" in cli("run", identity("int32", (-1, 2)), path, status=1).stderr
    assert output(identity("int32", (-1, 2)), path, "--shape", "x=2x2").tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    "text",
    [
        "1\t2\n\n3\t4\n\t\n",
        "[\n\t[1, 2],\n\t[3,\n\t4],\n]",
        "1,\t2\t\n3,\t4",
        "\t1 2\n3\t4\t# last",
        "1\t2 \n3\t4 ",
    ],
)
def test_spacing_is_no_empty_cell(output, text):
    assert output(identity("int32", (-1,)), save("x.txt", text.encode())).tolist() == [1, 2, 3, 4]


def test_shape_flag(cli, output):
    model, numbers = identity("int32", (-1, -1)), save("x.txt", b"1 2 3 4 5 6")
    assert output(model, numbers).shape == (1, 6)
    assert output(model, "--shape", "x=3x2", numbers).shape == (3, 2)
    assert "no input 'y'" in cli("run", model, numbers, "--shape", "y=6", status=1).stderr
    assert "cannot be [6]" in cli("run", model, numbers, "--shape", "x=6", status=1).stderr


def test_inputs_by_position_and_by_name(cli, output):
    model, big, small = difference(), save("big.txt", b"10 20"), save("a=small.txt", b"1 2")
    assert output(model, big, f"./{small}").tolist() == [9, 18]
    assert output(model, f"b={big}", f"a={small}").tolist() == [-9, -18]
    assert output(model, big, f"a={small}").tolist() == [-9, -18]
    assert "input 'b'" in cli("run", model, big, status=1).stderr
    assert "3 inputs" in cli("run", model, big, big, big, status=1).stderr
    assert "no input 'c'" in cli("run", model, big, f"c={big}", status=1).stderr
    assert "nowhere.npy" in cli("run", model, big, "nowhere.npy", status=1).stderr


@pytest.mark.parametrize("size", [(50, 30), (17, 11), (80, 45), (7, 60)], ids=str)
def test_picture_is_resized_as_pillow_does(output, size):
    expected = np.asarray(noise_picture("x.png").resize(size, Image.Resampling.BILINEAR), int)
    actual = output(identity("uint8", (1, size[1], size[0], 3)), "x.png")[0]
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("name", "mode"), [("x.PNG", "RGBA"), ("x.png", "L"), ("x.png", "P"), ("x.bmp", "RGB")]
)
def test_pictures_as_people_save_them(output, name, mode):
    expected = np.asarray(noise_picture(name, mode).convert("RGB"))
    np.testing.assert_array_equal(output(identity("uint8", (-1, -1, -1, 3)), name)[0], expected)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(("name", "byte_order"), [("x.png", "<"), ("x.JPG", "<"), ("x.jpeg", ">")])
def test_pictures_are_turned_as_exif_says(output, name, byte_order, orientation):
    picture, exif = noise_picture(name), Image.Exif()
    model = identity("uint8", (-1, -1, -1, 3))
    # Decoders of JPEG differ a little, so what is turned is the command's own view of the plain file.
    stored = Image.fromarray(output(model, name)[0])
    exif.endian = byte_order
    exif.update({0x10F: "A camera's maker", 0x112: orientation})
    picture.save(name, exif=exif)
    stored.info["exif"] = exif.tobytes()
    np.testing.assert_array_equal(output(model, name)[0], ImageOps.exif_transpose(stored))


@pytest.mark.parametrize("tiff", [b"", b"MM\0*\xff\xff\xff\xff", b"II*\0\x08\0\0\0\xff\xff\x12\x01"])
def test_damaged_exif_is_passed_over(output, tiff):
    noise_picture("x.jpg").save("x.jpg", exif=b"Exif\0\0" + tiff)
    assert output(identity("uint8", (-1, -1, -1, 3)), "x.jpg").shape == (1, 30, 50, 3)


def test_pictures_of_sixteen_bits(cli, output):
    deep, model = rng.integers(0, 1 << 16, (4, 5), np.uint16), identity("uint8", (1, 4, 5, 3))
    Image.fromarray(deep).save("x.png")
    np.testing.assert_array_equal(output(model, "x.png")[0], np.dstack([deep >> 8] * 3))
    header = b"P5\n# From a scanner\n5 4\n%d\n"
    assert output(model, save("x.pgm", header % 255 + bytes(range(20))))[0, -1, -1, 0] == 19
    for most, samples in [(65535, deep.astype(">u2").tobytes()), (15, bytes(20))]:
        assert f"run to {most}" in cli("run", model, save("x.pgm", header % most + samples), status=1).stderr


def test_paths_with_spaces_accents_and_upper_case_endings(cli, tmp_path):
    folder = tmp_path / "mes données"
    folder.mkdir()
    names = {"shapes.tflite": "Modèle 1.TFLITE", "star.png": "étoile (2).PNG", "labels.txt": "Größen.TXT"}
    model, picture, labels = (save(folder / new, (DEMO / old).read_bytes()) for old, new in names.items())
    done = cli(
        "run", model, picture, "--labels", labels, "--output-dir", folder / "à voir", env={"LC_ALL": "C"}
    )
    assert done.stdout.splitlines()[1].endswith("star") and (folder / "à voir/output_0.npy").exists()


@pytest.mark.parametrize("name", ["model.tflite", "model.onnx"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "Git LFS pointer"),
        (b"\n\n\n<!DOCTYPE html>\n<html><title>model</title></html>", "web page"),
        (b"\xef\xbb\xbf<html></html>", "web page"),
    ],
)
def test_what_a_download_leaves_in_place_of_a_model(cli, name, content, cause):
    assert cause in cli("inspect", save(name, content), status=1).stderr


def test_picture_layout_and_scaling(output):
    pixels = np.asarray(noise_picture("x.png"), np.float64)[None]
    last, first = (1, 30, 50, 3), (1, 3, 30, 50)

    def assert_gives(expected, model, *flags):
        np.testing.assert_allclose(output(model, *flags, "x.png"), expected, atol=1e-5)

    assert_gives(pixels / 127.5 - 1, identity("float32", last))
    assert_gives(pixels - 128, identity("int8", last, scale=0.5))
    assert_gives(pixels / 255, identity("float32", last), "--std", 255)
    assert_gives(pixels - 128, identity("int8", last, scale=0.5, zero=-128), "--std", 2)
    normalised = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    assert_gives(normalised.transpose(0, 3, 1, 2), identity("float32", first))
    swapped = pixels[..., ::-1] - [104, 117, 123]
    assert_gives(swapped.transpose(0, 3, 1, 2), identity("float32", first), "--bgr", "--mean", "104,117,123")


@pytest.mark.parametrize("shape", [(1, 30, 50), (1, 1, 30, 50), (1, 30, 50, 1)], ids=str)
def test_grey_input(output, shape):
    expected = np.asarray(noise_picture("x.png", "L"))
    np.testing.assert_array_equal(output(identity("uint8", shape), "x.png"), expected.reshape(shape))


def test_picture_that_does_not_suit(cli, tmp_path):
    noise_picture("x.png")
    for features in [(1, 10), (-1, 10)]:
        message = cli("run", identity("float32", features), "x.png", status=1).stderr
        assert "not the shape of one picture" in message
    model = identity("float32", (1, 8, 8, 3))
    assert "3 channels" in cli("run", model, "x.png", "--mean", "1,2", status=1).stderr
    assert (
        "damaged"
        in cli("run", model, save("cut.png", (tmp_path / "x.png").read_bytes()[:200]), status=1).stderr
    )


def test_json_holds_real_values_and_names_stay_text(cli):
    name = 'a "b"\x1b[31m'
    arguments = ("run", identity("uint8", (2,), name, scale=0.5, zero=1), save("x.txt", b"1 6"))
    (described,) = json.loads(cli(*arguments, "--json").stdout)["outputs"]
    assert (described["name"], described["dtype"], described["values"]) == (name, "u8", [0, 2.5])
    assert "\x1b" not in cli(*arguments).stdout


@pytest.mark.parametrize("character", ["\x1b", "\x7f", "\x9b", "\u202e"], ids=ascii)
def test_no_control_character_reaches_the_terminal(cli, character):
    name = f"é{character}"
    model, numbers = identity("float32", (2,), name), save("x.txt", b"1 2")
    runs = [
        cli("inspect", model),
        cli("inspect", model, "--json"),
        cli("check", model),
        cli("run", model, numbers, "--output-dir", name),
        cli("run", model, status=1),
        cli("run", model, "--threads", name, status=2),
    ]
    assert [done.args for done in runs if character in done.stdout + done.stderr] == []
    assert "é\\" in runs[0].stdout and json.loads(runs[1].stdout)["inputs"][0]["name"] == name


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"\x14\0\0\0ORTM", "ONNX Runtime"),
        (b"GGUF\x03\0\0\0", "GGUF"),
        (b'\x40\0\0\0\0\0\0\0{"w":', "safetensors"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"\x89PNG\r\n\x1a\n", "PNG"),
    ],
)
def test_a_model_in_another_format_is_named(cli, content, name):
    assert name in cli("inspect", save("model.onnx", content + bytes(64)), status=1).stderr


def test_an_input_in_another_format_is_named(cli):
    Image.new("RGB", (4, 4)).save("scan.png", "TIFF")
    np.savez("arrays", x=np.zeros(4))
    sound = save("voice", b"RIFF\x24\0\0\0WAVEfmt ")
    for file, name in [("scan.png", "a TIFF"), ("arrays.npz", "a NumPy .npz"), (sound, "WAV")]:
        assert f"this is {name}" in cli("run", DEMO / "shapes.tflite", file, status=1).stderr


def test_an_earlier_run_s_outputs_are_removed_and_nothing_else(cli):
    try:
        os.setxattr(save("x.txt", b"1 2"), "user.test", b"1")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    x = Tensor("float32", (2,))
    negations = [Op("NEG", [x], [Tensor("float32", (2,))]) for _ in range(5)]
    five = save("five.tflite", pack(model_of(Subgraph(negations, [x], [op.outputs[0] for op in negations]))))
    cli("run", five, "x.txt", "--output-dir", "out")
    np.save("out/output_2.npy", [7])
    os.rename("out/output_4.npy", "out/output_40.npy")
    np.save("out/output_9.npy", [7])
    note = cli("run", identity("float32", (2,)), "out/output_3.npy", "--output-dir", "out").stderr
    kept = [f"output_{index}.npy" for index in (2, 3, 40, 9)]
    assert sorted(os.listdir("out")) == ["output_0.npy", *kept] and ", ".join(kept) in note


def test_bad_models(cli):
    content = (DEMO / "shapes.tflite").read_bytes()
    x = operand("f32", (2,))
    causes = {
        "missing.tflite": "No such file",
        save("empty.tflite", b""): "is empty",
        save("cut.tflite", content[: len(content) // 2]): "truncated",
        save("custom.tflite", write(Op("MyOperator", [x], [result("f32")]))): "MyOperator",
    }
    for model, cause in causes.items():
        message = cli("run", model, DEMO / "star.png", status=1).stderr
        assert model in message and cause in message


def test_flags_that_have_no_effect_are_reported(cli):
    model = identity("float32", (2,))
    assert "no input is a picture" in cli("run", model, save("x.txt", b"1 2"), "--std", 255).stderr
    assert "no effect" not in cli(*DEMO_RUN, "--std", 255).stderr
    assert "without --plan" in cli("inspect", model, "--backend", "reference").stderr


def test_random_booleans_are_of_both_kinds(cli):
    mask = Tensor("bool", (64,), feed=True)
    model = save("m.tflite", write(Op("WHERE", [mask], [Tensor("int64", (1, 1))], table("WhereOptions"))))
    steps = json.loads(cli("inspect", model, "--plan", "--json").stdout)["plan"]["steps"]
    # The last step reads and writes an index for each element that is true.
    assert 0 < steps[-1]["bytes"] < 2 * 8 * 64


def test_a_link_or_a_pipe_is_written_through(cli, tmp_path):
    os.symlink(save("real.dot", b"old"), "link.dot")
    cli("inspect", DEMO / "shapes.tflite", "--dot", "link.dot")
    assert os.path.islink("link.dot") and (tmp_path / "real.dot").read_text().startswith("digraph")
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        cli("inspect", DEMO / "shapes.tflite", "--dot", "pipe")
        assert pipe.read() == (tmp_path / "real.dot").read_text()


def test_bad_settings(cli):
    assert "abacus" in cli(*DEMO_RUN, "--backend", "abacus,cpu", status=1).stderr
    assert "taken" in cli(*DEMO_RUN, "--output-dir", save("taken", b"x"), status=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "fly",
        "run",
        "run m --nothing",
        "run m --threads many",
        "run m --top 0",
        "run m --shape x=1xx2",
        "bench m --precision int4",
    ],
)
def test_wrong_usage(cli, arguments):
    assert cli(*arguments.split(), status=2).stderr


@pytest.mark.parametrize("command", ["", "run", "bench", "inspect", "profile", "check", "convert", "devices"])
def test_help_shows_examples(cli, command):
    assert f"ulna {command}" in cli(*command.split(), "--help").stdout.split("Examples:")[1]


def test_inspect(cli):
    x, y = operand("f32", (2, 3)), result("f32")
    x.name = "scores"
    model = save("m.tflite", write(Op("TANH", [x], [y]), Op("TANH", [y], [like(y)])))
    assert "scores  f32[2,3]" in cli("inspect", model).stdout
    report = json.loads(cli("inspect", model, "--plan", "--backend", "reference", "--json").stdout)
    assert report["operators"] == {"TANH": 2}
    assert [step["backend"] for step in report["plan"]["steps"]] == ["reference"] * 2
    assert "(TANH)" in cli("inspect", model, "--plan").stdout


def test_bench(cli):
    report = json.loads(cli("bench", DEMO / "shapes.tflite", "--runs", 7, "--threads", 1, "--json").stdout)
    assert (report["runs"], report["threads"]) == (7, 1)
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p99_ms"]
    assert "peak memory" in cli("bench", identity("int32", (-1, 3)), "--runs", 1).stdout


def test_profile(cli):
    steps = json.loads(cli("profile", DEMO / "shapes.tflite", "--runs", 2, "--json").stdout)["steps"]
    # The first layer makes 16x16x16 outputs, each from 3x3x3 products.
    assert steps[0]["operations"] >= 2 * 16**3 * 27
    assert "(CONV_2D)" in steps[0]["nodes"][0]
    assert steps[0]["compute_share"] > 0
    assert "CONV_2D" in cli("profile", DEMO / "shapes.tflite", "--runs", 1).stdout


def test_devices(cli):
    assert "reference" in cli("devices").stdout
    report = json.loads(cli("devices", "--limits", "--json").stdout)
    assert "reference" in [backend["name"] for backend in report["backends"]]
    assert report["limits"]["fp32_operations_per_second"] > 0


def test_state_needs_no_file_and_is_no_output(cli):
    body = "y = Sub(x, h) hn = Add(x, h)"
    model = save(
        "sum.onnx", build(body, {"x": floats(2), "h": floats(2)}, outputs=("y", "hn")).SerializeToString()
    )
    save("x.txt", b"3 4")
    for state in ("auto", "h=hn"):
        cli("run", model, "x.txt", "--state", state, "--output-dir", "out")
        assert os.listdir("out") == ["output_0.npy"] and np.load("out/output_0.npy").tolist() == [3, 4]
        cli("check", model, "--state", state)
        cli("bench", model, "--state", state, "--runs", "2")
    assert "no output 'absent'" in cli("run", model, "x.txt", "--state", "h=absent", status=1).stderr
    assert "neither auto nor like IN=OUT" in cli("run", model, "x.txt", "--state", "h", status=2).stderr
