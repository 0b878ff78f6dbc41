"""Generates valid and faulty configs for the three DHCP servers, with each setting in a random scope."""

import json

from tests.integration.differential import RandomGenerator
from tests.lab.configs import Cluster, make_nodes

CLUSTER = Cluster(make_nodes(workers=0))
VALUES = {
    "routers": ["192.0.2.1"] * 7 + ["192.0.2.254", "198.51.100.1"],
    "resolvers": ["192.0.2.2"] * 7 + ["192.0.2.53", "127.0.0.1"],
    "lease": [7200, 14400, 86400, 3600, 43200, 600],
}


class DhcpConfigGenerator(RandomGenerator):
    def __init__(self, seed):
        super().__init__(seed)
        self.daemon = self.pick(["dhcpd", "dhcpd", "dhcpd", "kea", "dnsmasq"])
        self.hosts = [[node.name, node.mac, node.get_ip()] for node in CLUSTER.nodes]
        host = self.pick(self.hosts)
        fault = self.pick([None] * 14 + ["missing", "mac", "address", "other subnet", "no address", "swapped"])
        if fault == "missing":
            self.hosts.remove(host)
        elif fault == "swapped":
            first_mac = self.hosts[1][1]
            self.hosts[1][1] = self.hosts[2][1]
            self.hosts[2][1] = first_mac
        elif fault == "mac":
            host[1] = "52:54:00:00:09:09"
        elif fault:
            host[2] = {"address": "192.0.2.77", "other subnet": "198.51.100.77", "no address": ""}[fault]

    def render_config(self):
        renderers = {"dhcpd": self._render_dhcpd, "kea": self._render_kea, "dnsmasq": self._render_dnsmasq}
        return renderers[self.daemon]()

    def _pick_settings(self, probability):
        return {name: self.pick(values) for name, values in VALUES.items() if self.is_drawn(probability)}

    def _render_dhcpd_options(self, probability):
        templates = {"routers": "option routers {};\n", "resolvers": "option domain-name-servers {};\n"}
        templates["lease"] = self.pick(["default-lease-time {0};\nmax-lease-time {0};\n", "default-lease-time {0};\n"])
        text = "".join(templates[name].format(value) for name, value in self._pick_settings(probability).items())
        lease_limit = self.pick(["max-lease-time 1800;\n", "min-lease-time 4000;\n"])
        return text + self.include_randomly(lease_limit, probability / 8)

    def _render_dhcpd_host(self, name, mac, address):
        mac = self.pick([mac, mac.upper()])
        fixed_address = f"fixed-address {address};" if address else ""
        options = self._render_dhcpd_options(0.04) + self.include_randomly("deny booting;", 0.01)
        return f"host {name} {{\nhardware ethernet {mac};\n{fixed_address}\n{options}}}\n"

    def _render_dhcpd(self):
        entries = [self._render_dhcpd_host(*host) for host in self.hosts]
        group_size = self.pick([0, 0, 2, 4])
        group = f"group {{\n{self._render_dhcpd_options(0.4)}{''.join(entries[:group_size])}}}\n"
        hosts = (group if group_size else "") + "".join(entries[group_size:])
        permit = self.pick(["", "deny unknown-clients;", "allow unknown-clients;", "deny known-clients;"])
        range_line = "range 192.0.2.100 192.0.2.150;\n"
        pool = self.pick(
            [range_line, range_line, "", f"pool {{\n{permit}\n{range_line}{self._render_dhcpd_options(0.3)}}}\n"]
        )
        host_scope = self.pick(["top", "top", "subnet", "other"])
        hosts_by_scope = {"top": "", "subnet": "", "other": "", host_scope: hosts}
        mask = self.pick(["255.255.255.0"] * 9 + ["255.255.254.0"])
        subnet_body = self._render_dhcpd_options(0.8) + pool + hosts_by_scope["subnet"]
        subnet_body += self.include_randomly(
            self.pick(["deny unknown-clients;\n", "ignore booting;\n", "allow booting;\n"]), 0.08
        )
        subnet = f"subnet 192.0.2.0 netmask {mask} {{\n{subnet_body}}}\n"
        other_body = self._render_dhcpd_options(0.2) + hosts_by_scope["other"]
        other_subnet = f"subnet 198.51.100.0 netmask 255.255.255.0 {{\n{other_body}}}\n"
        if host_scope != "other":
            other_subnet = self.include_randomly(other_subnet, 0.3)
        if self.is_drawn(0.25):
            subnet = f"shared-network lab {{\n{self._render_dhcpd_options(0.4)}{subnet}}}\n"
        pxe = 'class "pxe" {\nmatch if substring (option vendor-class-identifier, 0, 9) = "PXE";\nfilename "a";\n}\n'
        header = (
            f"authoritative;\nping-check false;\n{self._render_dhcpd_options(0.6)}{self.include_randomly(pxe, 0.2)}"
        )
        return header + "".join(self.rng.sample([subnet, other_subnet, hosts_by_scope["top"]], 3))

    def _build_kea_options(self, probability, allows_lease=True):
        settings = self._pick_settings(probability)
        option_names = {"routers": "routers", "resolvers": "domain-name-servers"}
        options = {
            "option-data": [
                {"name": name, "data": settings[key]} for key, name in option_names.items() if key in settings
            ]
        }
        if allows_lease and "lease" in settings:
            options["valid-lifetime"] = settings["lease"]
        return options

    def _render_kea(self):
        reservations = []
        for _, mac, address in self.hosts:
            reservation = {"hw-address": mac}
            if address:
                reservation["ip-address"] = address
            reservations.append(reservation | self._build_kea_options(0.05, allows_lease=False))
        pool = {"pool": self.pick(["192.0.2.100 - 192.0.2.150", "192.0.2.0/25"])}
        pool |= self._build_kea_options(0.15, allows_lease=False)
        subnet = {"id": 1, "subnet": "192.0.2.0/24", "pools": self.include_randomly([pool], 0.8)}
        subnet |= self._build_kea_options(0.8)
        server = {"interfaces-config": {"interfaces": ["eth0"]}, **self._build_kea_options(0.6)}
        server["lease-database"] = {"type": "memfile", "persist": False}
        is_global = self.is_drawn(0.3) and all(address.startswith("192.") for _, _, address in self.hosts)
        reservation_scope = server if is_global else subnet
        reservation_scope["reservations"] = reservations
        if self.is_drawn(0.8 if is_global else 0.1):
            self.pick([server, subnet])["reservations-global"] = True
        if self.is_drawn(0.05):
            self.pick([server, subnet])["reservations-in-subnet"] = False
        if self.is_drawn(0.3):
            server["shared-networks"] = [{"name": "lab", "subnet4": [subnet], **self._build_kea_options(0.4)}]
        else:
            server["subnet4"] = [subnet]
        return json.dumps({"Dhcp4": server}, indent=1) + "\n"

    def _render_dnsmasq(self):
        def render_lease_time(probability):
            return self.include_randomly(f",{self.pick(['12h', '1h', '30m', '7200', 'infinite', '1d'])}", probability)

        address_range = self.pick(["192.0.2.100,192.0.2.150", "192.0.2.100,192.0.2.150", "192.0.2.0,static"])
        lines = [f"dhcp-range=set:lab,{address_range},255.255.255.0{render_lease_time(0.8)}"]
        tags = ["", *(f"tag:{tag}," for tag in ("lab", "nodes", "!nodes", "known", "other") if self.is_drawn(0.25))]
        for tag in tags:
            settings = self._pick_settings(0.5 if tag else 1)
            names = {"routers": self.pick(["3", "option:router"]), "resolvers": self.pick(["6", "option:dns-server"])}
            lines += [f"dhcp-option={tag}{name},{settings[key]}" for key, name in names.items() if key in settings]
        for name, mac, address in self.hosts:
            words = [
                mac,
                self.include_randomly("set:nodes", 0.7),
                address,
                self.include_randomly(name, 0.5),
                self.include_randomly("ignore", 0.01),
            ]
            lines.append(f"dhcp-host={','.join(filter(None, words))}{render_lease_time(0.1)}")
        lines += self.include_randomly([f"dhcp-ignore=tag:{self.pick(['!known', '!known', '!nodes'])}"], 0.15)
        self.rng.shuffle(lines)
        return "\n".join(["port=0", "no-hosts", "no-ping", "leasefile-ro", "user=root", *lines, ""])
