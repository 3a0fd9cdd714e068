#!/usr/bin/env bash
# Builds and runs a user's project in the folder $2, against the Headrace that is installed at $1.
set -euo pipefail
cmake -S "$(dirname "$0")/found" -B "$2" -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$1" "${@:3}"
cmake --build "$2"
cd "$2"
./my_trainer
[[ $(./squares) == *'64 81'* ]]
