#!/bin/bash
# Usage: unpack.sh DIRECTORY LIST [--whole]
# Unpacks Debian packages with the dependencies that this machine lacks or, with --whole, with all of them.
# List a dependency in LIST if a program loads its files by a relative path: it may be installed here already.
# Nothing is installed and no maintainer script runs, so no service can start on this machine.
set -euo pipefail

root=$(realpath -m "$1")
apt=$root.apt
mapfile -t packages < "$2"

rm -rf "$root" "$apt"
mkdir -p "$apt"/{lists,archives}/partial "$root"/{etc,usr/{bin,sbin,lib,lib64}}
private=(-qq -o "Dir::State::lists=$apt/lists" -o "Dir::Cache=$apt" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
if [ "${3:-}" = --whole ]; then private+=(-o Dir::State::status=/dev/null); fi
apt-get "${private[@]}" update
apt-get "${private[@]}" install --yes --download-only --reinstall --no-install-recommends "${packages[@]}"

for merged in bin sbin lib lib64; do ln -s "usr/$merged" "$root/$merged"; done
for package in "$apt"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
done
rm -rf "$apt"
# The maintainer scripts would do this, and the lab's /usr is read-only. Without bytecode, programs only start slower.
/usr/bin/python3 -m compileall -qq -j 0 "$root"/usr/lib/python3* || true
