#!/bin/bash
# Usage: find-python.sh VERSION DIRECTORY
# Prints the path of a Python of that version or newer. If the machine has none, conda-forge's goes into DIRECTORY.
set -euo pipefail

recent="import sys; sys.exit(sys.version_info < (${1/./, }))"
for python in python3 "python$1" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1".*/bin/python3 "$2/bin/python3"; do
    if "$python" -c "$recent" 2> /dev/null; then
        command -v "$python"
        exit
    fi
done
if ! command -v micromamba > /dev/null; then
    echo "The newest ansible-core needs Python $1. Put python$1 or micromamba on the PATH." >&2
    exit 1
fi
micromamba create --quiet --yes --prefix "$2" --override-channels --channel conda-forge "python=$1" >&2
echo "$2/bin/python3"
