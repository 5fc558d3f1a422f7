#!/usr/bin/env bash
# Sets up, then runs every check. Arguments go to pytest, such as: -m 'not real'
set -euo pipefail
cd "$(dirname "$0")/.."
# Containers often set this. Setup compiles nothing ahead, so each process of the tests would compile torch again.
unset PYTHONDONTWRITEBYTECODE
scripts/setup.sh
export PATH="$PWD/.venv/bin:$PATH"
ruff check .
ruff format --check .
mypy
lint-imports
pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"

# Policies' graphs are tested where optimum is. The newer packages beneath it have plugins that do not load there.
if [ $# -eq 0 ]; then
    scripts/setup-onnx.sh
    PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 .venv-onnx/bin/python -m pytest -p xdist.plugin --numprocesses 2 tests/test_policy_graphs.py
    scripts/test-installs.sh
fi
