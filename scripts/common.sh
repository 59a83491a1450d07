# shellcheck shell=bash
# What the scripts share. Each function installs only what is missing.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# ONNX Runtime reports home unless this is set before it is imported.
export ORT_DISABLE_TELEMETRY=1

# Installs Debian or Ubuntu packages.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here, so the equivalents of these must be installed already: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

need_compiler() {
  need_packages g++ cmake ninja-build ccache flatbuffers-compiler libflatbuffers-dev libprotozero-dev libfmt-dev \
    nlohmann-json3-dev libcli11-dev libxxhash-dev opencl-c-headers \
    libjpeg-dev libpng-dev libwebp-dev libgif-dev libminizip-dev zlib1g-dev
}

# need_environment FOLDER REQUIREMENTS [PIP OPTION...] keeps a virtual environment in step with its list.
need_environment() {
  local folder=$root/$1 requirements=$root/$2
  cmp -s "$requirements" "$folder/requirements.txt" && return
  need_packages ca-certificates python3 python3-venv python3-dev
  [[ -x $folder/bin/pip ]] || python3 -m venv "$folder"
  "$folder/bin/python" -m pip install --quiet "${@:3}" -r "$requirements" >&2
  cp "$requirements" "$folder/requirements.txt"
}

# Arm NN 20.08 is the oracle of compat/. Only some releases of Debian and Ubuntu have it; elsewhere its tests skip.
need_armnn() {
  local packages=(libarmnn-dev libarmnn-cpuref-backend22)
  if apt-cache show "${packages[1]}" &>/dev/null; then need_packages "${packages[@]}"; fi
}

need_test_tools() {
  need_compiler
  need_packages googletest libbenchmark-dev ocl-icd-libopencl1 pocl-opencl-icd oclgrind dpkg-dev file git pkgconf libstb-dev
  need_armnn
  need_environment .venv requirements/dev.txt --no-deps
  need_environment .venv-oldest-numpy requirements/oldest-numpy.txt --no-deps
}

# need_python FOLDER VERSION makes an environment of that Python: the machine's own, or else conda-forge's.
need_python() {
  local folder=$root/$1
  [[ -x $folder/bin/pip ]] || "python$2" -m venv "$folder" &>/dev/null ||
    { rm -rf "$folder" && micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "python=$2" pip >&2; } ||
    { echo "Neither python$2 nor micromamba gave a Python $2" >&2 && return 1; }
}

# The last wheels of tflite-runtime 2.11 are for Python 3.9. Where that cannot be had, the delegate's test skips.
need_old_litert() {
  need_python .venv-old-litert 3.9 || { echo "tflite-runtime 2.11 is left out" >&2 && return; }
  need_environment .venv-old-litert requirements/old-litert.txt --no-deps
}

# Configures build/release with the tests and the Python package.
configure_release() {
  need_test_tools
  (cd "$root" && cmake --preset release --log-level=WARNING -DULNA_BUILD_PYTHON=ON -DULNA_BUILD_TESTS=ON >/dev/null)
}

configure_sanitize() {
  need_test_tools
  need_packages clang-22 libclang-rt-22-dev llvm-22
  (cd "$root" && cmake --preset sanitize --log-level=WARNING >/dev/null)
}

# Spreads whole files over the CPUs, because the tests of one file share what its fixtures build.
pytest_in_parallel() {
  (cd "$root" && .venv/bin/python -m pytest --numprocesses "$(job_count)" --dist loadfile "$@")
}

# The models that the tests generate are the fuzzers' seeds.
test_python_and_keep_seeds() {
  rm -rf "$root/build/seeds"
  ULNA_TEST_SEEDS=build/seeds pytest_in_parallel --stale-fallbacks
  "$root/.venv/bin/python" "$root/tests/fuzz/seeds.py" "$root/build/seeds"
}

need_arm_compiler() {
  need_compiler
  command -v aarch64-linux-gnu-g++ >/dev/null || need_packages g++-aarch64-linux-gnu
}

configure_aarch64() {
  need_arm_compiler
  need_packages googletest
  (cd "$root" && cmake --preset aarch64 --log-level=WARNING >/dev/null)
}

# One job for each CPU, or for each gigabyte of memory if that is fewer.
job_count() {
  local jobs gigabytes
  jobs=$(nproc)
  gigabytes=$(awk '/^MemTotal/ { print int($2 / 1000000) }' /proc/meminfo)
  ((gigabytes >= jobs)) || jobs=$((gigabytes > 0 ? gigabytes : 1))
  echo "$jobs"
}

# build PRESET [TARGET...]
build() {
  local targets=("${@:2}")
  cmake --build "$root/build/$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(job_count)}" \
    --target "${targets[@]:-all}" >&2
}
