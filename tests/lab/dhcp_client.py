"""Prints the first offer for a MAC. It shares no code with the product, so it can vouch for it."""

import json
import socket
import sys

mac = bytes.fromhex(sys.argv[1].replace(":", ""))
discover = (
    b"\1\1\6\0test\0\0\x80\0" + bytes(16) + mac.ljust(208, b"\0") + b"\x63\x82\x53\x63\x35\1\1\x37\4\3\6\x0f\x77\xff"
)
with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as client:
    client.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")
    client.bind(("", 68))
    client.settimeout(10)
    client.sendto(discover.ljust(300, b"\0"), ("255.255.255.255", 67))
    offer = client.recv(2000)
    # Offers are broadcast, and dnsmasq answers earlier requests of other clients after a ping timeout.
    while offer[28:34] != mac:
        offer = client.recv(2000)

options, rest = {}, offer[240:]
while rest[0] != 255:
    options[rest[0]], rest = rest[2 : 2 + rest[1]], rest[2 + rest[1] :]
told = {"address": socket.inet_ntoa(offer[16:20]), "lease": int.from_bytes(options[51], "big")}
told |= {
    name: socket.inet_ntoa(options[code][:4]) for name, code in (("router", 3), ("resolver", 6)) if code in options
}
print(json.dumps(told | {"domain": options.get(15, b"").decode()}))
