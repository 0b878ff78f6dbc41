#!/bin/bash
# Usage: enter.sh PACKAGES COMMAND...
# Runs COMMAND in namespaces without an external route, with PACKAGES overlaid on /usr. Its children exit with it.
set -euo pipefail

if [ "$(id -u)" != 0 ]; then
    echo "The lab needs root to make network namespaces." >&2
    exec sudo env PYTHONDONTWRITEBYTECODE=1 PYTEST_ADDOPTS="-p no:cacheprovider" "$0" "$@"
fi
if [ $$ != 1 ]; then
    exec unshare --net --mount --uts --pid --fork --mount-proc --kill-child "$0" "$@"
fi

GROUNDCREW_LAB_PACKAGES=$(realpath "$1")
shift
export GROUNDCREW_LAB_PACKAGES PATH=$PATH:/usr/sbin:/sbin LC_ALL=C.UTF-8
unset {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY

mount -t tmpfs -o mode=755 lab /run
# A copy in memory belongs to root whoever unpacked it, and can be an overlay's layer on any file system.
cp -r --preserve=mode,timestamps "$GROUNDCREW_LAB_PACKAGES" /run/packages
chmod u+s /run/packages/usr/bin/sudo
# If this symlink exists, Ansible detects systemd as the service manager.
rm -f /run/packages/usr/sbin/init
mknod /run/packages/usr/sbin/init c 0 0
mount -t overlay -o lowerdir=/run/packages/usr:/usr lab /usr
ip link set lo up

# The shell stays as process 1, to reap orphaned daemons.
"$@"
exit $?
