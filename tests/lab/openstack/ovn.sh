#!/bin/bash
# Starts OVN on one chassis, at the tools' default paths. The userspace datapath needs no kernel module.
set -euo pipefail

PATH=$PATH:/usr/lib/openvswitch-switch
mkdir -p /run/{ovn,openvswitch}
cd /var/cloud
daemon() { "$@" --detach -vconsole:off -vsyslog:off; }
database() {
    ovsdb-tool create "$1.db" "$2"
    daemon ovsdb-server "$PWD/$1.db" --pidfile="/run/$1.pid" "${@:3}"
}

database north /usr/share/ovn/ovn-nb.ovsschema --remote={punix:/run/ovn/ovnnb_db.sock,ptcp:6641}
database south /usr/share/ovn/ovn-sb.ovsschema --remote={punix:/run/ovn/ovnsb_db.sock,ptcp:6642}
database switch /usr/share/openvswitch/vswitch.ovsschema --remote=punix:/run/openvswitch/db.sock
daemon ovn-northd --pidfile
ovn-nbctl --wait=sb sync
ovs-vsctl --no-wait init -- set Open_vSwitch . external_ids:{system-id=chassis,hostname=chassis} \
    external_ids:ovn-{remote=unix:/run/ovn/ovnsb_db.sock,encap-type=geneve,encap-ip=127.0.0.1,bridge-datapath-type=netdev}
daemon ovs-vswitchd --disable-system
ovs-vsctl add-br br-int -- set Bridge br-int datapath_type=netdev fail_mode=secure other_config:disable-in-band=true
daemon ovn-controller
