"""Each way to get Ulna, tried from outside the checkout by running the demo's model."""

import os
import platform
import re
import shutil
import site
import sys
import zipfile

import numpy as np
import onnx.parser
import pytest

import ulna
from programs import BUILD, ROOT, call, pkg_config
from tflite_cases import FP32, LiteRT, assert_agrees

DEMO = ROOT / "examples/demo"
MODEL = DEMO / "shapes.tflite"
USERS = ROOT / "tests/install/users"
NO_CXX = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "CXX")}
# With the release build's compiler, a build in another folder of build/ finds its objects in ccache.
COMPILER = re.search(r"CMAKE_CXX_COMPILER:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
OUTSIDE = NO_CXX | {"CXX": COMPILER}


@pytest.fixture(autouse=True)
def outside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_runs_the_model(*command, **options):
    """The programs of users/ print the scores for a picture that is 0.25 everywhere."""
    wanted = LiteRT(MODEL.read_bytes()).run(np.full((1, 32, 32, 3), 0.25, np.float32))[0]
    assert_agrees(np.float32([call(*command, MODEL, **options).stdout.split()]), wanted, FP32)


def assert_classifies(*command, **options):
    arguments = ["run", MODEL, DEMO / "star.png", "--labels", DEMO / "labels.txt", "--top", 1]
    assert "star" in call(*command, *arguments, **options).stdout


def build_users(*definitions, target="all"):
    shutil.copytree(USERS, ".", dirs_exist_ok=True)
    call("cmake", "-GNinja", "-B", "build", *definitions, env=OUTSIDE)
    call("cmake", "--build", "build", "--target", target)


def test_find_package(installed):
    build_users(f"-DCMAKE_PREFIX_PATH={installed}")
    for program in ("with_ulna", "with_shared", "in_c", "with_armnn"):
        assert_runs_the_model(f"build/{program}")
    assert "libulna.so.0." in call("readelf", "--dynamic", "build/with_shared").stdout
    assert "libulna" not in call("readelf", "--dynamic", "build/with_ulna").stdout
    assert_classifies(installed / "bin/ulna")


def test_the_command_needs_only_the_runtimes(installed):
    needed = re.findall(r"NEEDED.*\[(.*?)[.-]", call("readelf", "--dynamic", installed / "bin/ulna").stdout)
    assert set(needed) <= {"ld", "libc", "libgcc_s", "libm", "libstdc++"}


def test_nothing_private_is_installed_and_nothing_hides_the_real_arm_nn(installed):
    assert sorted(path.name for path in (installed / "include").iterdir()) == ["ulna", "ulna-armnn"]
    assert [path.name for path in (installed / "bin").iterdir()] == ["ulna"]
    assert not (installed / "include/ulna/unstable").exists()
    for path in [*installed.rglob("*.cmake"), *installed.rglob("*.pc")]:
        assert str(ROOT) not in path.read_text()


def test_pkg_config(installed):
    assert pkg_config(installed, "--modversion", "ulna", "ulna-armnn") == [ulna.__version__] * 2
    call("cc", USERS / "scores.c", *pkg_config(installed, "--cflags", "--libs", "ulna"), "-o", "shared")
    assert_runs_the_model(
        "./shared", env={"LD_LIBRARY_PATH": pkg_config(installed, "--variable=libdir", "ulna")[0]}
    )


def test_the_shared_library_exports_the_public_api_and_nothing_else(installed):
    headers = [path for path in (installed / "include/ulna").glob("*.h") if path.name != "plugin.h"]
    code = re.sub(r"//.*|/\*(?s:.*?)\*/", "", "".join(path.read_text() for path in headers))
    classes = set(re.findall(r"^(?:class|struct) (\w+).*\{$", code, re.MULTILINE))
    functions = re.findall(r"^\w[^(;{]*?[ *&](operator\W+?|\w+)\([^;]*\)(?: noexcept)?;", code, re.MULTILINE)

    def symbols(library, kinds, *flags):
        listed = call("nm", "--defined-only", "--demangle", *flags, next(installed.rglob(library))).stdout
        return set(re.findall(rf"^\w+ {kinds} (.*)", listed.replace("[abi:cxx11]", ""), re.MULTILINE))

    def is_member(symbol):
        found = re.match(r"(?:.* for )?ulna::(\w+)(?:$|::[^:(]*\()", symbol)
        return found is not None and found[1] in classes

    exported = symbols("libulna.so", r"\w", "--dynamic")
    assert "typeinfo for ulna::Error" in exported
    assert sorted(filter(is_member, symbols("libulna.a", "T") - exported)) == []
    others = [symbol.partition("(")[0].split("::")[-1] for symbol in exported if not is_member(symbol)]
    assert sorted(others) == sorted(functions)

    needed = re.findall(
        r"NEEDED.*\[(.*?)[.-]", call("readelf", "--dynamic", next(installed.rglob("libulna.so"))).stdout
    )
    assert set(needed) <= {"ld", "libc", "libgcc_s", "libm", "libstdc++"}


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="a .deb is made with Debian's dpkg-dev")
def test_debian_package(tmp_path):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob(f"ulna_{ulna.__version__}_*.deb")
    assert "libstdc++6" in call("dpkg-deb", "--field", package, "Depends").stdout
    call("dpkg-deb", "--extract", package, "root")
    assert_classifies("root/usr/bin/ulna")
    build_users(f"-DCMAKE_PREFIX_PATH={tmp_path}/root/usr", target="in_c")
    assert_runs_the_model("build/in_c")


@pytest.fixture
def commit():
    if not (ROOT / ".git").exists():
        pytest.skip("this copy of Ulna is not a git checkout")
    return call("git", "-C", ROOT, "rev-parse", "HEAD").stdout.strip()


@pytest.mark.full
def test_fetch_content(commit):
    build_users(f"-DULNA_URL={ROOT.as_uri()}", f"-DULNA_TAG={commit}")
    for program in ("with_ulna", "with_shared", "in_c"):
        assert_runs_the_model(f"build/{program}")
    commands = call("ninja", "-C", "build", "-t", "commands", "ulna_kernels_portable").stdout
    assert "-O2" in commands


def pip(*arguments, env=OUTSIDE, **options):
    return call(sys.executable, "-m", "pip", *arguments, env=env, **options)


def assert_holds_the_package_and_no_other(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    sources = [path for path in (ROOT / "python/ulna").rglob("*") if "__pycache__" not in path.parts]
    files = {str(path.relative_to(ROOT / "python")) for path in sources if path.is_file()}
    # cmake/install.cmake says why these change their names.
    files = {name.replace(".dist-info/", ".egg-info/").replace("/METADATA", "/PKG-INFO") for name in files}
    assert files - names == set()
    release = f"ulna-{ulna.__version__}"
    assert {name.partition("/")[0] for name in names} == {"ulna", f"{release}.data", f"{release}.dist-info"}


def assert_package_works(environment):
    python = environment / "bin/python"
    folder = next(environment.glob("lib/*/site-packages/ulna"))
    assert {"py.typed", "_native.pyi", "compat"} <= {path.name for path in folder.iterdir()}
    assert_classifies(environment / "bin/ulna")
    # LiteRT is lent by the tests' own environment.
    (folder.parent / "lent.pth").write_text("\n".join(site.getsitepackages()))
    assert call(python, "-I", "-c", "import ulna; print(ulna.delegate_path())").stdout.startswith(str(folder))
    for engine in ("ulna", "delegate"):
        assert_runs_the_model(python, "-I", USERS / "scores.py", engine)


def test_wheel(tmp_path):
    shutil.rmtree(ROOT / "build/wheel", ignore_errors=True)
    pip("wheel", ROOT, "--no-deps", "--no-build-isolation")
    (wheel,) = tmp_path.glob(f"ulna-{ulna.__version__}-*.whl")
    assert_holds_the_package_and_no_other(wheel)
    call(sys.executable, "-m", "venv", "--without-pip", "environment")
    pip("--python", "environment/bin/python", "install", "--no-deps", "--no-index", wheel)
    assert_package_works(tmp_path / "environment")


@pytest.mark.full
def test_pip_from_git(commit, tmp_path):
    call(sys.executable, "-m", "venv", "environment")
    source = f"git+{ROOT.as_uri()}@{commit}"
    call("environment/bin/pip", "install", source, env=OUTSIDE)
    assert call("environment/bin/python", "-I", DEMO / "classify.py").stdout.startswith("star")
    assert_package_works(tmp_path / "environment")


@pytest.mark.full
def test_pip_names_all_that_is_missing_as_the_manual_does(tmp_path):
    hidden = ";".join([*os.get_exec_path(), "/bin", "/usr/bin", "/usr/include", "/usr/local/include"])
    settings = [f"build-dir={tmp_path}/build", f"cmake.define.CMAKE_IGNORE_PATH={hidden}"]
    settings += [f"cmake.define.Python_INCLUDE_DIR={tmp_path}"]
    options = [f"--config-settings={setting}" for setting in settings]
    done = pip("wheel", ROOT, "--no-deps", "--no-build-isolation", *options, status=1, env=NO_CXX)
    (named,) = re.findall(r"apt-get install (.*)", done.stderr)
    manual = (ROOT / "docs/installing.md").read_text().replace("\\\n", "")
    assert named.split() == re.search(r"apt-get install (.*)", manual)[1].split()


needs_micromamba = pytest.mark.skipif(not shutil.which("micromamba"), reason="it brings the other Pythons")


def portable_wheel(architecture, version):
    wheel = call(ROOT / "scripts/wheels", architecture, version, env=OUTSIDE).stdout.strip()
    assert_holds_the_package_and_no_other(wheel)
    glibc = int(re.search(rf"manylinux_2_(\d+)_{architecture}\.whl$", wheel)[1])
    # The manual promises this of Debian 12, which has glibc 2.36.
    assert glibc <= 34 or platform.libc_ver()[1] != "2.36"
    return wheel


def assert_stands_alone(python, command, stand_in, **options):
    """Each is a list of a command line's words, for an environment of only the wheel and NumPy."""
    assert_classifies(*command, **options)
    assert call(*python, DEMO / "classify.py", **options).stdout.startswith("star")
    call(*python, "-c", "import ctypes, ulna; ctypes.CDLL(ulna.delegate_path())", **options)
    for name in ("onnxruntime", "tflite_runtime", "ai_edge_litert"):
        failure = call(*python, "-c", f"import ulna, {name}", status=1, **options).stderr
        assert f"No module named '{name}'" in failure

    header = '<ir_version: 8, opset_import: ["": 17]>'
    model = onnx.parser.parse_model(header + "square (float[3] x) => (float[3] y) { y = Mul(x, x) }")
    onnx.save(model, "square.onnx")
    done = call(*python, *stand_in, USERS / "with_onnxruntime.py", "square.onnx", **options)
    assert done.stdout.split() == ["1.0", "4.0", "9.0"]


@pytest.mark.full
@needs_micromamba
@pytest.mark.parametrize(("version", "tags"), [("3.10", "cp310-cp310"), ("3.12", "cp312-abi3")])
def test_a_portable_wheel_needs_no_compiler(version, tags, tmp_path):
    wheel = portable_wheel(platform.machine(), version)
    assert f"-{tags}-" in wheel
    call(ROOT / f".venv-python{version}/bin/python", "-m", "venv", "environment")
    bare = NO_CXX | {"PATH": str(tmp_path / "environment/bin")}
    call("pip", "install", wheel, env=bare)
    assert_stands_alone(["python"], ["ulna"], ["-m", "ulna.compat"], env=bare)


@pytest.mark.full
@needs_micromamba
@pytest.mark.skipif(platform.machine() == "aarch64", reason="there the Arm wheel is the native one")
def test_the_arm_wheel_under_emulation(tmp_path):
    wheel = portable_wheel("aarch64", "3.11")
    # Told of a platform, pip does not infer the older ones.
    platforms = [f"--platform=manylinux_2_{glibc}_aarch64" for glibc in range(17, 50)]
    pip("install", wheel, "--target=site", "--python-version=3.11", "--only-binary=:all:", *platforms)
    emulate = ROOT / "scripts/emulate-arm"
    python = [emulate, ROOT / ".venv-python3.11-aarch64/bin/python"]
    environment = OUTSIDE | {"PYTHONPATH": str(tmp_path / "site")}
    # `python -m ulna.compat` starts a second Python, which qemu would not follow.
    stand_in = "import runpy, sys, ulna.compat; ulna.compat.install(); runpy.run_path(sys.argv.pop(1))"
    assert_stands_alone(python, [emulate, "site/bin/ulna"], ["-c", stand_in], env=environment)
