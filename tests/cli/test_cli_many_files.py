"""`ulna run` on a folder, or on many files."""

import contextlib
import json
import os
import pty
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from conftest import ROOT
from onnx_cases import build, floats, oracle
from test_cli import (  # noqa: F401 (a fixture)
    DEMO,
    difference,
    identity,
    in_scratch_folder,
    noise_picture,
    save,
)
from tflite_cases import LiteRT

COMMAND = ROOT / "build/release/bin/ulna"


def lines_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def values_by_file(done):
    return [(line["file"], line["outputs"][0]["values"]) for line in lines_of(done) if "error" not in line]


def numbered(*names):
    """Files that each hold their place in the list, and a model that gives it back."""
    for number, name in enumerate(names):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        save(name, b"%d" % number)
    return identity("int32", (1,))


@pytest.mark.parametrize("threads", [1, 4])
def test_a_folder_of_photos_gives_litert_s_results(cli, threads):
    os.mkdir("photos")
    names = sorted(f"photos/{i}.{ending}" for i in range(4) for ending in ("png", "PNG", "bmp"))
    pictures = [noise_picture(name, size=(40 + i, 30)) for i, name in enumerate(names)]
    done = cli("run", DEMO / "shapes.tflite", "photos/", "--json", "--threads", threads)
    model = LiteRT(DEMO / "shapes.tflite")
    for line, name, picture in zip(lines_of(done), names, pictures, strict=True):
        pixels = np.float32(picture.resize((32, 32), Image.Resampling.BILINEAR))[None]
        assert line["file"] == name
        np.testing.assert_allclose(
            line["outputs"][0]["values"], model.run(pixels / 127.5 - 1)[0][0], atol=1e-4
        )
    (note,) = done.stderr.splitlines()
    assert "pictures as 32x32 RGB" in note


def test_pictures_keep_their_sizes_where_the_shape_is_open(cli):
    pictures = {f"{side}.png": noise_picture(f"{side}.png", size=(side, 20 - side)) for side in (9, 3, 7)}
    done = cli("run", identity("uint8", (1, -1, -1, 3)), *pictures, "--json")
    for line, picture in zip(lines_of(done), pictures.values(), strict=True):
        (output,) = line["outputs"]
        np.testing.assert_array_equal(np.reshape(output["values"], output["shape"])[0], picture)
    assert len(done.stderr.splitlines()) == 1


def test_notes_are_given_once(cli):
    files = [save(f"{count}.txt", b"1 " * count) for count in (2, 3, 4)]
    done = cli("run", identity("int32", (-1,)), *files, "--labels", save("one", b"a"), "--bgr")
    notes = done.stderr.splitlines()
    assert len(notes) == 3
    assert all(cause in note for cause, note in zip(("length", "--labels", "--bgr"), notes, strict=True))


def test_what_a_folder_holds_beside_its_files(cli):
    litter = ["in/.DS_Store", "in/._b.txt", "in/Thumbs.db", "in/Desktop.ini", "in/.git/x", "in/more/c.txt"]
    model = numbered("in/b.TXT", "in/a", "elsewhere", *litter)
    os.symlink("../elsewhere", "in/link")
    os.mkfifo("in/pipe")
    done = cli("run", model, "in", "--json", timeout=60)
    assert values_by_file(done) == [("in/a", [1]), ("in/b.TXT", [0]), ("in/link", [2])]
    assert "folders in in (1)" in done.stderr and "pipes" in done.stderr


def test_an_empty_folder(cli):
    assert "no files in in" in cli("run", numbered("in/.hidden"), "in", status=1).stderr


def test_one_file_looks_like_one_of_many(cli):
    model = numbered("one/a", "two/a", "two/b")
    assert cli("run", model, "one").stdout == "one/a\n  x: i32[1]\n    0\n"
    assert cli("run", model, "two").stdout.startswith("two/a\n  x: i32[1]\n    1\ntwo/b\n")
    assert cli("run", model, "one", "--json").stdout == cli("run", model, "one/a", "--json").stdout


def test_bad_files_are_reported_and_the_rest_go_on(cli):
    model = numbered("in/a", "in/z")
    save("in/empty", b"")
    save("in/long", b"1 2")
    save("in/photo.jpg", b"\xff\xd8\xff")
    os.symlink("nowhere", "in/link")
    bad = ["in/empty", "in/link", "in/long", "in/photo.jpg", "missing"]
    done = cli("run", model, "in", "missing", "--json", "--output-dir", "out", status=1)
    lines = lines_of(done)
    assert [line["file"] for line in lines] == ["in/a", *bad[:-1], "in/z", "missing"]
    assert [line["file"] for line in lines if "error" in line and "outputs" not in line] == bad
    assert all(name in done.stderr for name in bad) and "5 of 7 files failed" in done.stderr
    assert sorted(os.listdir("out/in")) == ["a", "z"]


def test_a_run_that_fails_is_that_file_s_error(cli):
    model = build("y = MatMul(x, x)", {"x": floats(2, 2)}, open_axes=(0, 1)).SerializeToString()
    square = floats(3, 3)
    np.save("oblong.npy", floats(2, 3))
    np.save("square.npy", square)
    bad, good = lines_of(cli("run", save("m.onnx", model), "oblong.npy", "square.npy", "--json", status=1))
    assert bad["error"].startswith("oblong.npy: ")
    (expected,) = oracle(model).run(None, {"x": square})
    np.testing.assert_allclose(good["outputs"][0]["values"], expected.ravel(), atol=1e-4)


def test_odd_names(cli):
    names = [
        "-dash",
        "\x1b[2J\n",
        "x=1",
        "y=2",
        "é \u202e",
        os.fsdecode(b"\xfe"),
        os.fsdecode(b"\xff"),
        "n" * 255,
    ]
    model = numbered(*names)
    done = cli("run", model, "--json", "--output-dir", "out", "--", *names)
    for number, (name, line) in enumerate(zip(names, lines_of(done), strict=True)):
        assert (os.fsdecode(bytes.fromhex(line["file_hex"])) if "file_hex" in line else line["file"]) == name
        assert np.load(f"out/{name}/output_0.npy").tolist() == [number]
    done = cli("run", model, "--", *names, "\x1b missing", status=1)
    assert all(line.isprintable() for line in (done.stdout + done.stderr).split("\n"))
    assert len(done.stdout.splitlines()) == 3 * len(names)


def test_other_inputs_serve_every_run(cli):
    os.mkdir("in")
    model, fixed = difference(), save("fixed", b"10 20")
    files = [save("in/1", b"1 2"), save("in/2", b"3 4")]
    expected = [("in/1", [9, 18]), ("in/2", [7, 16])]
    for words in [
        (fixed, "in"),
        ("b=in", fixed),
        (*files, f"a={fixed}"),
        (fixed, *(f"b={file}" for file in files)),
    ]:
        assert values_by_file(cli("run", model, *words, "--json")) == expected
    assert "NAME=FILE" in cli("run", model, fixed, *files, status=1).stderr
    assert "only one input" in cli("run", model, "in", "in", status=1).stderr
    assert not cli("run", model, "missing", "in", "--json", status=1).stdout
    assert "only 'run'" in cli("bench", model, fixed, "in", status=1).stderr


def test_each_file_starts_from_the_first_state(cli):
    model = build("y = Sub(x, h) hn = Add(x, h)", {"x": floats(2), "h": floats(2)}, outputs=("y", "hn"))
    files = [save(name, b"3 4") for name in "abc"]
    done = cli("run", save("m.onnx", model.SerializeToString()), *files, "--state", "auto", "--json")
    assert values_by_file(done) == [(name, [3, 4]) for name in files]


def test_outputs_of_files_with_one_name_stay_apart(cli):
    model = numbered("in/cats/1.txt", "in/cats/1.csv", "in/dogs/1.txt", "in/deep/1.txt", "in/deep/er/.keep")
    os.symlink("../deep/er", "in/cats/link")
    words = ["in/cats", os.path.abspath("in/dogs"), "in/cats/link/../1.txt"]
    lines = lines_of(cli("run", model, *words, "--output-dir", "out", "--json"))
    written = [line["outputs"][0]["file"] for line in lines]
    folders = ["cats/1.csv", "cats/1.txt", "dogs/1.txt", "deep/1.txt"]
    assert written == [f"out/{folder}/output_0.npy" for folder in folders]
    assert [np.load(file).item() for file in written] == [1, 0, 2, 3]


def test_outputs_never_replace_the_files(cli):
    model = numbered("in/a", "in/b")
    for _ in range(2):
        assert len(lines_of(cli("run", model, "in", "--output-dir", "in/out", "--json"))) == 2
    assert "cannot create" in cli("run", model, "in", "--output-dir", "in", status=1).stderr
    assert [Path(name).read_text() for name in ("in/a", "in/b")] == ["0", "1"]


def test_memory_does_not_grow_with_the_folder(cli):
    os.mkdir("in")
    np.save("x.npy", np.zeros(1 << 18, np.float32))
    for i in range(300):
        os.link("x.npy", f"in/{i}.npy")
    with open("in/video.mov", "wb") as file:
        file.truncate(1 << 30)
    model = build("y = ReduceMax(x)", {"x": floats(1 << 18)}).SerializeToString()

    def ration():
        resource.setrlimit(resource.RLIMIT_DATA, (100 << 20, 100 << 20))

    done = cli("run", save("m.onnx", model), "in", "--threads", 2, status=1, preexec_fn=ration)
    assert "1 of 301" in done.stderr and "out of memory" not in done.stderr


def started(*arguments, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen([COMMAND, "run", *arguments, "--json"], **streams)


def test_results_come_as_they_are_ready_and_ctrl_c_stops(cli):
    model = numbered("first")
    os.mkfifo("never")
    with started(model, "first", "never", preexec_fn=default_interrupt) as process:
        assert json.loads(process.stdout.readline())["file"] == "first"
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT


def default_interrupt():
    """A shell's background job ignores Ctrl-C, and its children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_ctrl_c_leaves_whole_lines():
    np.save("x.npy", floats(100_000))
    with started(identity("float32", (-1,)), *["x.npy"] * 9, preexec_fn=default_interrupt) as process:
        # The line is longer than the pipe, so the command is in the middle of it.
        start = process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert len(json.loads(start + process.stdout.read())["outputs"][0]["values"]) == 100_000
        assert process.wait(60) == -signal.SIGINT


def test_a_reader_that_leaves_ends_the_run_quietly():
    with started(numbered("a"), *["a"] * 5000) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (-signal.SIGPIPE, b"")


def test_a_terminal_shows_a_bar_that_leaves_no_trace():
    ours, theirs = pty.openpty()
    with started(numbered("a", "b"), "a", "missing", "b", stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while chunk := terminal.read(4096):
                shown += chunk
    assert b"] 0/3" in shown and b"] 2/3" in shown
    screen = []
    for line in shown.decode().split("\n"):
        row = ""
        for part in line.split("\r"):
            row = part + row[len(part) :]
        screen.append(row.rstrip())
    assert [row[:6] for row in screen] == ['{"file', "ulna: ", '{"file', '{"file', "ulna: ", ""]
    assert not any("Running" in row or "/3" in row for row in screen)
