#!/usr/bin/env bash
# Sets up, indexes a folder and answers a question. With no folder, it makes a sample and keeps it in its own library.
# Usage: scripts/try.sh [FOLDER [QUESTION]]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
. "$root/scripts/progress.sh"
[ -e "$root/.venv/installed" ] || export FIRST_RUN_BEGAN=$(date +%s)
"$root/scripts/setup.sh" --minimal
scout="$root/.venv/bin/scout"

folder=${1:-}
if [ -z "$folder" ]; then
    step models "Fetching and converting the models that the first answer needs."
    "$scout" models prepare image speech text reranker reader >/dev/null
    folder="$root/.venv/spoken-sample"
    export SCOUT_LIBRARY="$folder-library"
    "$scout" sample "$folder" >/dev/null
else
    # Which models are needed, and how long it all takes, depends on the footage. Each has its own progress bar.
    unset FIRST_RUN_BEGAN
fi

step index "Making the footage searchable."
# A file that cannot be read is named, and the question is still asked of the rest.
status=0
"$scout" index --quick -- "$folder" || status=$?
[ "$status" -eq 0 ] || [ "$status" -eq 3 ] || exit "$status"

question=${2:-Where did I leave my keys?}
step ask "Asking: $question"
"$scout" ask -- "$question"
[ -z "${1:-}" ] || echo "To add captions and the writing in view, run 'scout index' on the same folder." >&2
exit "$status"
