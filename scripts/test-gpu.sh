#!/usr/bin/env bash
# Runs what only a GPU can, offline, on tiny random models and with the machine's own torch. See --help.
set -euo pipefail
python=${PYTHON:-python3}
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || {
    echo "Error: Training needs Python 3.11 or newer. Name the one that has torch with PYTHON=python3.12." >&2
    exit 1
}
exec "$python" "$(dirname "$0")/../tests/gpu_suite.py" "$@"
