#!/bin/bash
# Usage: make-venv.sh DIRECTORY [--fast]
# Makes a virtual environment, on a machine that may lack Python's venv module. With --fast it takes the system's build
# of the same Python, which runs the tests in two thirds of the time of pyenv's, but may lack the headers to compile.
set -euo pipefail

python=${PYTHON:-python3}
if ! "$python" -c 'import ensurepip' 2> /dev/null; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends python3-venv
    python=/usr/bin/python3
fi
"$python" -m venv --clear "$1"

system=/usr/bin/$("$python" -c 'import sys; print("python%d.%d" % sys.version_info[:2])')
if [ "${2:-}" = --fast ] && [ -z "${PYTHON:-}" ] && "$system" -c 'import venv, ssl' 2> /dev/null; then
    # pip stays, so the system's Python needs no ensurepip.
    rm "$1"/bin/python*
    "$system" -m venv --without-pip "$1"
fi
