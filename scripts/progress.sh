# Sourced by the scripts of a first run, to say what is being done and how long is left.

# The seconds that are usually left, on two cores, as each step begins.
usual_seconds_left() {
    case $1 in
        torch) echo 410 ;;
        llama) echo 400 ;;
        packages) echo 220 ;;
        models) echo 185 ;;
        index) echo 15 ;;
        ask) echo 5 ;;
    esac
}

# step NAME SENTENCE. The time left is given only where try.sh has set FIRST_RUN_BEGAN.
step() {
    if [ -z "${FIRST_RUN_BEGAN:-}" ]; then
        echo "$2" >&2
        return
    fi
    local left behind
    left=$(usual_seconds_left "$1")
    behind=$(($(usual_seconds_left torch) - left))
    # The steps so far show how much slower or faster this machine and its network are.
    if [ $behind -ge 60 ]; then left=$((left * ($(date +%s) - FIRST_RUN_BEGAN) / behind)); fi
    if [ $left -ge 60 ]; then left="About $(((left + 30) / 60)) min"; else left="Under a minute"; fi
    echo "$2 $left left." >&2
}
