"""Reads a folder of samples for the command line."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from onnx import helper

import ulna
from ulna._types import Error, Port
from ulna.quantization._graphs import small_model
from ulna.quantization._samples import Arrays, checked


def read_folder(folder: Path, model: Path, flags: Sequence[str]) -> Iterator[Arrays]:
    """`flags` are those of `ulna run` that say how to read a picture."""
    ports = ulna.load(model).inputs
    files = sorted(path for path in folder.iterdir() if not path.name.startswith(".") and path.is_file())
    if not files:
        raise Error(f"there are no samples in {folder}", "invalid_argument")
    if archives := [path for path in files if path.suffix.lower() == ".npz"]:
        if others := len(files) - len(archives):
            print(f"note: passing over the files in {folder} that are not .npz ({others})", file=sys.stderr)
        yield from (read_archive(path, ports) for path in archives)
    elif len(ports) == 1:
        yield from read_as_ulna_run(folder, ports[0], flags)
    else:
        names = [port.name for port in ports]
        message = f"the model's inputs are {names}, so each sample must be an .npz file with those names"
        raise Error(message, "invalid_argument")


def read_archive(path: Path, ports: Sequence[Port]) -> Arrays:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise Error(f"{path} is not an .npz file of plain arrays: {error}", "invalid_argument") from None
    # This is the name that numpy.savez gives to an array without one.
    if len(ports) == 1 and list(arrays) == ["arr_0"]:
        arrays = {ports[0].name: arrays["arr_0"]}
    return checked(arrays, ports, str(path))


def read_as_ulna_run(folder: Path, port: Port, flags: Sequence[str]) -> Iterator[Arrays]:
    """Has the command run a model that returns its input, so that files are read by the very same code."""
    value = helper.make_tensor_value_info(port.name, helper.np_dtype_to_tensor_dtype(port.dtype), port.shape)
    copy = f"{port.name}/copy"
    model = small_model([helper.make_node("Identity", [port.name], [copy])], [value], [copy])
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "identity.onnx")
        path.write_bytes(model.SerializeToString())
        command = [ulna_command(), "run", str(path), str(folder.absolute()), "--json", *flags]
        with subprocess.Popen(
            [*command, "--output-dir", f"{scratch}/out"], stdout=subprocess.PIPE
        ) as process:
            try:
                for result in map(json.loads, process.stdout or ()):
                    if "error" in result:
                        raise Error(f"a sample cannot be read: {result['error']}", "invalid_argument")
                    # A name that is not UTF-8 does not survive JSON, but its bytes are given too.
                    name = bytes.fromhex(result["file_hex"]) if "file_hex" in result else result["file"]
                    array = Path(scratch, "out", Path(os.fsdecode(name)).name, "output_0.npy")
                    yield {port.name: np.load(array)}
                    array.unlink()
            except BaseException:
                process.kill()
                raise
        if process.returncode != 0:
            raise Error(f"the samples in {folder} cannot be read", "invalid_argument")


def ulna_command() -> str:
    """Prefers the command that came with this package, since its folder need not be on the PATH."""
    build_folder = Path(ulna.__file__).parent.parent.parent / "bin"
    folders = [str(build_folder), sysconfig.get_path("scripts"), *os.get_exec_path()]
    command = shutil.which("ulna", path=os.pathsep.join(folders))
    if command is None:
        raise Error("reading pictures and .npy files needs the ulna command, which is not on the PATH", "io")
    return command
