"""Runs the editors on files in a directory, in memory and without a daemon."""

import difflib

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.groundcrew.openshift.plugins.module_utils._balancer.desired import parse_service
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.bind.editor import BindEditor
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.dhcpd.editor import DhcpdEditor
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.dnsmasq.dhcp_editor import DnsmasqDhcpEditor
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.dnsmasq.dns_editor import DnsmasqDnsEditor
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.haproxy.editor import HaproxyEditor
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.kea.editor import KeaEditor
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.nginx.editor import NginxEditor
from ansible_collections.groundcrew.openshift.plugins.module_utils._dhcp.desired import parse_items
from ansible_collections.groundcrew.openshift.plugins.module_utils._dns.desired import parse_forwarder, parse_record
from ansible_collections.groundcrew.openshift.plugins.module_utils._parsing.source import ConfigFiles
from ansible_collections.groundcrew.openshift.plugins.module_utils._system.daemon import DaemonInstance
from ansible_collections.groundcrew.openshift.plugins.modules import dhcp_config, dns_config, haproxy_config

# The one server that accepts connections.
REACHABLE_ADDRESS = "192.0.2.99"


def _validate_arguments(module, arguments):
    result = ArgumentSpecValidator(module.ARGUMENTS).validate(arguments)
    assert result.error_messages == []
    return result.validated_parameters


def _create_editor_and_items(kind, instance, arguments):
    instance.arguments = [f"--conf-file={instance.config[0]}", "--no-hosts"]
    if kind in ("haproxy", "nginx"):
        editor_class = HaproxyEditor if kind == "haproxy" else NginxEditor
        editor = editor_class(instance, [], check_mode=True)
        # Assigning a method that has been renamed would leave the real one to use the network.
        assert hasattr(editor, "_resolve_names")
        assert hasattr(editor, "_accepts_connections")
        editor._resolve_names = lambda names: editor._addresses_by_name.update(dict.fromkeys(names, ()))
        editor._accepts_connections = lambda target: target.host == REACHABLE_ADDRESS
        return editor, list(map(parse_service, _validate_arguments(haproxy_config, arguments)["services"]))
    if kind in ("named", "dnsmasq-dns"):
        params = _validate_arguments(dns_config, arguments)
        editor = BindEditor(instance, params["clients"]) if kind == "named" else DnsmasqDnsEditor(instance)
        return editor, [*map(parse_record, params["records"]), *map(parse_forwarder, params["forwarders"])]
    instance.family = 0 if kind == "dnsmasq" else 4
    editor = {"dhcpd": DhcpdEditor, "kea": KeaEditor, "dnsmasq": DnsmasqDhcpEditor}[kind](instance)
    return editor, parse_items(_validate_arguments(dhcp_config, arguments))


def apply_edits(directory, kind, files, **arguments):
    """Return `files` (text by name) after the edits in `arguments`. The first file is the main configuration."""
    for name, text in files.items():
        (directory / name).write_bytes(text.encode())
    instance = DaemonInstance(kind, [next(iter(files))], ConfigFiles(directory=str(directory)))
    editor, items = _create_editor_and_items(kind, instance, arguments)
    editor.load_config()
    for item in items:
        editor.apply_item(item)
    editor.finish_edits()
    changed_sources = editor.files.list_changed_sources()
    return files | {source.path.removeprefix(f"{directory}/"): source.text for source in changed_sources}


def diff_lines(before, after):
    """Return the removed and the added lines of all files, prefixed with - or +."""
    pairs = ((before.get(name, "").splitlines(), text.splitlines()) for name, text in after.items())
    return [line[0] + line[2:] for old, new in pairs for line in difflib.ndiff(old, new) if line[0] in "+-"]
