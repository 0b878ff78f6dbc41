#!/bin/bash
# Process 1 of a lab host, named $1. Mounts private system directories, and exits at the end of its standard input.
set -euo pipefail

scratch=/run/host
mkdir -p $scratch
mount -t tmpfs host $scratch
mkdir -p $scratch/{etc,var}/{upper,work}
cp -a /run/packages/etc/. $scratch/etc/upper/
for name in etc var; do
    mount -t overlay -o "lowerdir=/$name,upperdir=$scratch/$name/upper,workdir=$scratch/$name/work" host /$name
done
mount -t tmpfs -o mode=755 host /run
mount -t tmpfs -o mode=755 host /usr/local/sbin
mount -t sysfs host /sys
mount -t tmpfs -o mode=1777 host /dev/shm

# The daemons' stock files stay, as on a real host, but nothing of this machine's own servers.
rm -rf /etc/resolv.conf /etc/hosts /etc/dnsmasq.conf /etc/dnsmasq.d /etc/keepalived /etc/ssh/ssh*_config.d /etc/sudoers.d/*
echo "nameserver 127.0.0.1" > /etc/resolv.conf
printf '127.0.0.1 localhost %s\n::1 localhost\n' "$1" > /etc/hosts
printf 'passwd: files\ngroup: files\nhosts: files dns\nservices: files\nprotocols: files\n' > /etc/nsswitch.conf
echo "$1" > /proc/sys/kernel/hostname

rm -rf /var/lib/groundcrew
mkdir -p /run/{sshd,named,haproxy,kea,lock/kea,dbus} /var/lib/{dhcp,kea,misc,haproxy} /var/cache/bind /var/home/{root,admin}
sed -i -E '/^(root|admin|bind|haproxy|sshd|messagebus):/d' /etc/passwd /etc/group /etc/shadow
sed -i '1i root:x:0:0::/var/home/root:/bin/sh' /etc/passwd
sed -i '1i root:x:0:' /etc/group
for account in admin:4000 bind:901 haproxy:902 sshd:903 messagebus:904; do
    name=${account%:*} id=${account#*:}
    echo "$name:x:$id:$id::/var/home/$name:/bin/sh" >> /etc/passwd
    echo "$name:x:$id:" >> /etc/group
done
printf '%s:*:19000::::::\n' root admin >> /etc/shadow
chown admin: /var/home/admin
chown bind: /run/named /var/cache/bind

echo 0 > /proc/sys/net/ipv6/conf/default/accept_dad
ip link set lo up
echo ready
# Waiting in the shell reaps orphaned daemons.
cat > /dev/null
