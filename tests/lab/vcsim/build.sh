#!/bin/bash
# Usage: build.sh PROGRAM
# Builds the simulator with Debian's Go and govmomi, which are unpacked for that and not kept.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
tools=$1.tools
"$here/../unpack.sh" "$tools" "$here/packages.txt" --whole
go=$(echo "$tools"/usr/lib/go-*/bin/go)
GOROOT=${go%/bin/go} GOPATH=$tools/usr/share/gocode GOCACHE=$tools/cache GO111MODULE=off CGO_ENABLED=0 GOFLAGS='' \
    "$go" build -o "$1" "$here/main.go"
rm -rf "$tools"
