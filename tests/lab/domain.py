"""An Active Directory domain, on Samba."""

from .network import wait_until
from .site import CHECKOUT

REALM = "EXAMPLE.TEST"
PASSWORD = "Never-in-any-0utput"
ROOT = CHECKOUT / ".cache/domain"
_KERBEROS = f"[libdefaults]\ndefault_realm = {REALM}\nrdns = false\n[realms]\n{REALM} = {{\nkdc = 192.0.2.4\n}}\n"
_PROVISION = f"""set -e
rm -f /etc/samba/smb.conf; mkdir -p /var/lib/samba/private /var/log/samba /run/samba /var/cache/samba
samba-tool domain provision --realm {REALM} --domain LAB --adminpass {PASSWORD} --server-role dc --host-ip 192.0.2.4 \\
    --dns-backend SAMBA_INTERNAL --option='vfs objects=dfs_samba4 acl_xattr xattr_tdb'
samba-tool domain exportkeytab /run/admin.keytab --principal Administrator
"""


def add_domain_controller(site):
    """Add a domain controller to `site`. Return the administrator's keytab and an environment that provides gssapi."""
    host = site.add_host("dc", 4, ssh=False)
    host.run(f"mkdir /run/usr; cp -a {ROOT}/usr/. /run/usr; mount -t overlay -o lowerdir=/run/usr:/usr dc /usr")
    host.run(_PROVISION, seconds=400)
    host.spawn("samba -i -M single --option='server services=dns kdc'")
    wait_until(lambda: host.is_listening("tcp", 53) and host.is_listening("tcp", 88), "samba", 120)
    site.controller.write("/etc/krb5.conf", _KERBEROS)
    libraries = site.directory / "libraries"
    libraries.mkdir()
    for path in (ROOT / "usr/lib/python3/dist-packages").iterdir():
        if path.name.startswith(("gssapi", "decorator")):
            (libraries / path.name).symlink_to(path)
    keytab = site.directory / "admin.keytab"
    keytab.write_bytes(host.path("/run/admin.keytab").read_bytes())
    return str(keytab), {"PYTHONPATH": str(libraries), "ANSIBLE_CALLBACK_PLUGINS": "/nonexistent"}
