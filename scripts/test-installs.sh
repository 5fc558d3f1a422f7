#!/usr/bin/env bash
# Installs egoscout as users do, outside the checkout and with the newest packages, and runs the main job there.
# It also checks that the dependencies resolve for Jetsons and Macs. Prepared models and .venv's llama.cpp are reused.
# Usage: scripts/test-installs.sh [--git] [PYTHON_VERSION]...
# By default it installs a wheel on the oldest and the newest Python. --git installs the last commit from its URL.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
uv=$root/.venv/bin/uv
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

resolves() {
    echo "Resolving for $1 on Python $2."
    # Only these two may be built from source: a user's machine cannot be expected to compile any other.
    MACOSX_DEPLOYMENT_TARGET=14.0 "$uv" pip compile --quiet pyproject.toml "${@:3}" --python-platform "$1" \
        --python-version "$2" --only-binary :all: --no-binary llama-cpp-python --no-binary antlr4-python3-runtime >/dev/null
}
resolves aarch64-manylinux_2_35 3.10 --extra server --extra tensorrt
resolves aarch64-manylinux_2_39 3.12 --extra server --extra tensorrt
resolves aarch64-apple-darwin 3.13 --extra server --extra training
resolves x86_64-apple-darwin 3.12

if [ "${1:-}" = --git ]; then
    package="egoscout @ git+file://${root// /%20}"
    shift
else
    "$uv" build --quiet --wheel --out-dir "$work"
    package=$(echo "$work"/egoscout-*.whl)
fi
# llama.cpp is loaded through ctypes, so one build serves every Python.
packages() { "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }
llama=("$(packages .venv)"/llama_cpp*)

[ $# -gt 0 ] || set -- 3.10 3.13
cd "$work"
for version in "$@"; do
    echo "Installing on Python $version."
    environment=$work/python-$version
    "$uv" venv --quiet --python "$version" "$environment"
    cp -R "${llama[@]}" "$(packages "$environment")"
    "$uv" pip install --quiet --python "$environment" "$package" pytest hypothesis
    # The rest try PyAV, MCP and the clock, which differ most between Pythons.
    "$environment/bin/python" -m pytest -q -p no:cacheprovider \
        "$root"/tests/{installed.py,test_media.py,test_cameras.py,test_control.py,test_mcp.py,test_time.py}
done
