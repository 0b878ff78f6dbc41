#!/bin/bash
# Usage: container.sh boot ROOT CGROUP | container.sh clean CGROUP
# Boots systemd in ROOT. It gets a new cgroup below the caller's, so it sees and moves nothing else.
set -euo pipefail

case $1 in
    boot | clean)
        exec unshare --mount --cgroup "$0" "$1-inside" "${@:2}" ;;
    boot-inside)
        mount -t cgroup2 none /sys/fs/cgroup
        mkdir "/sys/fs/cgroup/$3"
        echo $$ > "/sys/fs/cgroup/$3/cgroup.procs"
        umount /sys/fs/cgroup
        exec unshare --cgroup --pid --fork --mount-proc "$0" spawn "$2" ;;
    spawn)
        mount -t cgroup2 none /sys/fs/cgroup
        exec systemd-nspawn --quiet --boot --register=no --keep-unit --console=pipe --resolv-conf=off --timezone=off \
            --link-journal=no --hostname="$HOSTNAME" --capability=CAP_NET_ADMIN --directory="$2" -- --unit=lab.target ;;
    clean-inside)
        mount -t cgroup2 none /mnt
        find "/mnt/$2" -depth -type d -delete ;;
esac
