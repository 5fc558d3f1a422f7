#!/usr/bin/env bash
# Sets up, indexes a folder and answers a question. With no folder, it draws a sample and keeps it in its own library.
# Usage: scripts/try.sh [FOLDER [QUESTION]]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/setup.sh"
scout="$root/.venv/bin/scout"

folder=${1:-}
if [ -z "$folder" ]; then
    folder="$root/.venv/sample"
    export SCOUT_LIBRARY="$root/.venv/sample-library"
    "$scout" sample "$folder" >/dev/null
fi
# A file that cannot be read is named, and the question is still asked of the rest.
status=0
"$scout" index -- "$folder" || status=$?
[ "$status" -eq 0 ] || [ "$status" -eq 3 ] || exit "$status"
"$scout" ask -- "${2:-Where did I leave my keys?}"
exit "$status"
