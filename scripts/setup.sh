#!/usr/bin/env bash
# Creates .venv with egoscout and its test tools. Does nothing while pyproject.toml is unchanged.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() { echo "Error: $1" >&2; exit 1; }
has_nvidia_gpu() { nvidia-smi -L >/dev/null 2>&1 || [ -e /etc/nv_tegra_release ]; }

stamp="$PWD $(cksum < pyproject.toml)"
[ "$(cat .venv/installed 2>/dev/null)" = "$stamp" ] && exit 0

"${CXX:-c++}" --version >/dev/null 2>&1 ||
    fail "llama.cpp needs a C++ compiler. Run 'sudo apt install build-essential', or 'xcode-select --install' on macOS."
python=${PYTHON:-python3}
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null ||
    fail "egoscout needs Python 3.10 or newer. Install it, or name it with PYTHON=python3.12."
"$python" -m venv .venv || fail "Python cannot create an environment. Run 'sudo apt install python3-venv'."
install=(.venv/bin/python -m pip install --quiet --disable-pip-version-check)

# torch only converts models, and its default Linux build brings 3 GB of CUDA. The CPU build is looked for
# where pip already looks, then in PyTorch's own index, which uv knows.
if [ "$(uname)" = Linux ] && ! has_nvidia_gpu && ! .venv/bin/python -m pip show --quiet torch 2>/dev/null; then
    echo "Installing the CPU build of torch." >&2
    "${install[@]}" --no-deps 'torch==2.13.0+cpu' 2>/dev/null ||
        { "${install[@]}" uv && .venv/bin/uv pip install --quiet --python .venv --no-deps --torch-backend cpu torch; } ||
        echo "The CPU build of torch is out of reach, so the larger default build is used." >&2
fi

# Copied, because CMAKE_ARGS cannot carry a path with spaces and the checkout's may have some.
lean=$(mktemp)
trap 'rm -f "$lean"' EXIT
cp scripts/llama-lean.cmake "$lean"
gpu=""
if has_nvidia_gpu && command -v nvcc >/dev/null; then gpu=-DGGML_CUDA=on; fi
export CMAKE_ARGS="-DCMAKE_PROJECT_llama.cpp_INCLUDE=$lean $gpu ${CMAKE_ARGS:-}"

echo "Installing egoscout. The first time, this compiles llama.cpp, which takes a few minutes." >&2
"${install[@]}" --editable '.[dev]' || fail "Installing failed; pip's reason is above. Mend that and run this again."
echo "$stamp" > .venv/installed
