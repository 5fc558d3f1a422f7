#!/usr/bin/env bash
# Sets up, then runs every check. Arguments go to pytest, such as: -m 'not real'
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh
export PATH="$PWD/.venv/bin:$PATH"
ruff check .
ruff format --check .
mypy
lint-imports
pytest "$@"
