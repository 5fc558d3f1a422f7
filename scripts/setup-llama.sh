#!/usr/bin/env bash
# Puts llama.cpp into .venv: its makers' wheel where that suits, and otherwise a build for this processor.
# Does nothing while the processor and the build's options are unchanged.
# Usage: scripts/setup-llama.sh [CMAKE_ARGUMENT], where the argument says what acceleration was detected.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/progress.sh

# Options are remembered, so that a later shell without them, or without nvcc on its PATH, keeps the same build.
options=.venv/llama-options
if [ -n "${CMAKE_ARGS+set}" ] || [ ! -f $options ]; then echo "${1:-} ${CMAKE_ARGS:-}" > $options; fi

requirement=$(grep -o -m 1 'llama-cpp-python[^"]*' pyproject.toml)
processor=$(grep -m 1 -E '^(flags|Features)' /proc/cpuinfo 2>/dev/null || sysctl -n machdep.cpu.brand_string 2>/dev/null || true)
build=$(echo "$requirement $processor" | cat - $options scripts/llama-lean.cmake | cksum | tr ' ' -)
[ "$(cat .venv/llama-built 2>/dev/null)" = "$build" ] && exit 0
pip=(.venv/bin/python -m pip --quiet --disable-pip-version-check)

# The wheels take no options, and need AVX2 or Apple silicon. One that does not load here is replaced by a build.
install_ready_built() {
    local kind
    case "$(tr -d ' \n' < $options)|$processor" in
        "|"*avx2*) kind=cpu ;;
        "|"Apple*) kind=metal ;;
        *) return 1 ;;
    esac
    "${pip[@]}" install --force-reinstall --no-deps --only-binary :all: --retries 0 --timeout 10 \
        --index-url "https://abetlen.github.io/llama-cpp-python/whl/$kind" "$requirement" &&
        "${pip[@]}" install --no-compile "$requirement" &&
        .venv/bin/python -c 'import llama_cpp.mtmd_cpp; llama_cpp.llama_backend_init()'
}

compile() {
    if ! "${CXX:-c++}" --version >/dev/null 2>&1; then
        echo "llama.cpp needs a C++ compiler. Run 'sudo apt install build-essential', or 'xcode-select --install' on macOS." >&2
        exit 1
    fi
    # Copied, because CMAKE_ARGS cannot carry a path with spaces and the checkout's may have some.
    lean=$(mktemp)
    trap 'rm -f "$lean"' EXIT
    cp scripts/llama-lean.cmake "$lean"
    # pip reuses a wheel whatever it was built with or for, so each build gets a cache of its own.
    CMAKE_ARGS="-DCMAKE_PROJECT_llama.cpp_INCLUDE=$lean $(cat $options)" \
        "${pip[@]}" install --force-reinstall --no-deps \
        --cache-dir "${XDG_CACHE_HOME:-$HOME/.cache}/egoscout-build/$build" "$requirement"
}

step llama "Installing llama.cpp. Where no ready-built one can be had, this compiles it."
rm -f .venv/llama-built
install_ready_built 2>/dev/null || compile
echo "$build" > .venv/llama-built
