#!/usr/bin/env bash
# Creates .venv with egoscout. Does nothing while pyproject.toml and llama.cpp's build stand.
# Usage: scripts/setup.sh [--minimal], which leaves out the server, training and the test tools.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/progress.sh

fail() { echo "Error: $1" >&2; exit 1; }
is_jetson() { [ -e /etc/nv_tegra_release ]; }
has_nvidia_gpu() { nvidia-smi -L >/dev/null 2>&1 || is_jetson; }
install_llama() {
    local gpu=""
    if has_nvidia_gpu && command -v nvcc >/dev/null; then gpu=-DGGML_CUDA=on; fi
    scripts/setup-llama.sh "$gpu" ||
        fail "Building llama.cpp failed; the reason is above. Mend that, or change CMAKE_ARGS, and run this again."
}

case "$*" in
    "") package='.[dev]' ;;
    --minimal) package=. ;;
    *) fail "There is no option '$*'. Give --minimal, or nothing." ;;
esac
stamp="$PWD $(cksum < pyproject.toml)"
case "$(cat .venv/installed 2>/dev/null)" in
    "$stamp $package" | "$stamp .[dev]")
        install_llama
        exit 0
        ;;
esac

python=${PYTHON:-python3}
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null ||
    fail "egoscout needs Python 3.10 or newer. Install it, or name it with PYTHON=python3.12."
# JetPack's TensorRT is a system package.
"$python" -m venv $(is_jetson && echo --system-site-packages) .venv ||
    fail "Python cannot create an environment. Run 'sudo apt install python3-venv'."
# Python compiles the few modules that it loads. Compiling all of torch and transformers would take a minute.
install=(.venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile)

# torch only converts models, unless it is to train on a GPU, and its default Linux build brings 3 GB of CUDA.
# The CPU build is looked for where pip already looks, then in PyTorch's own index, which uv knows.
# On Arm, the default build is itself for the CPU before 2.11.
step torch "Creating the environment."
if [ "$(uname)" = Linux ] && { is_jetson || ! has_nvidia_gpu; } && ! .venv/bin/python -m pip show --quiet torch 2>/dev/null; then
    "${install[@]}" --no-deps 'torch==2.13.0+cpu' 2>/dev/null ||
        { "${install[@]}" uv && .venv/bin/uv pip install --quiet --python .venv --no-deps --torch-backend cpu torch 2>/dev/null; } ||
        { [ "$(uname -m)" = aarch64 ] && "${install[@]}" --no-deps 'torch>=2.8,<2.11' 2>/dev/null; } ||
        echo "The CPU build of torch is out of reach, so the larger default build is used." >&2
fi

install_llama
step packages "Installing egoscout and the packages that it needs."
"${install[@]}" --editable "$package" || fail "Installing failed; pip's reason is above. Mend that and run this again."
# Where Python is told to write no bytecode, as in many containers, every command would compile these again.
env -u PYTHONDONTWRITEBYTECODE .venv/bin/python -c 'import egoscout.cli, egoscout.memory, egoscout.models.onnx' || true
echo "$stamp $package" > .venv/installed
