"""The columns of a CSV node list, and what its error messages may show."""

import itertools
import time

import pytest
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._errors import InputError
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.node_list import read_node_list

NIC_MAC = "52:54:00:00:00:11"
BMC_MAC = "d0:94:66:00:00:11"
BMC_WORDS = ("iDRAC", "iDRAC9", "iLO", "IPMI", "BMC", "XCC", "IMM2", "CIMC", "OOB", "Out-of-band", "Management", "mgmt")
HEADING_FORMATS = (
    "{bmc} {field}",
    "{field} ({bmc})",
    "{field} {bmc}",
    "{bmc}_{field}",
    "{bmc}{field}",
    "{field}-{bmc}",
)
# Also a valid host name, and so a valid IPMI address.
PASSWORD = "calvin"
CELLS = {
    "name": "master-0",
    "role": "master",
    "ip": "192.0.2.11",
    "mac": "",
    "BMC address": "ipmi://192.0.2.111",
    "BMC username": "root",
    "BMC password": PASSWORD,
    "notes": "",
}


def read_table(directory, *lines):
    (directory / "nodes.csv").write_text("\n".join(lines))
    return read_node_list(str(directory / "nodes.csv"), "lab.example.test")[0]


@pytest.mark.parametrize("heading_format", HEADING_FORMATS)
@pytest.mark.parametrize("bmc_word", BMC_WORDS)
def test_bmc_column_is_not_used_for_node(tmp_path, bmc_word, heading_format):
    bmc_headings = [heading_format.format(bmc=bmc_word, field=field) for field in ("FQDN", "IP", "MAC")]
    header = ",".join([*bmc_headings, "Host", "Role", "Node IP", "NIC1 MAC"])
    (entry,) = read_table(tmp_path, header, f"bmc-0,192.0.2.111,{BMC_MAC},master-0,master,192.0.2.11,{NIC_MAC}")
    assert entry.node.name == "master-0"
    assert entry.node.addresses == ["192.0.2.11"]
    assert entry.node.mac == NIC_MAC


@pytest.mark.parametrize("heading", ["MAC (iDRAC)", "MAC address of the iLO", "Management MAC"])
def test_bmc_mac_column_does_not_set_node_mac(tmp_path, heading):
    (entry,) = read_table(tmp_path, f"name,role,ip,{heading}", f"master-0,master,192.0.2.11,{BMC_MAC}")
    assert entry.node.mac == ""


def test_table_with_only_bmc_ip_is_rejected(tmp_path):
    with pytest.raises(InputError, match="BMC and management network columns"):
        read_table(tmp_path, "name,role,IP (iDRAC)", "master-0,master,192.0.2.111")


@pytest.mark.parametrize(
    "headings",
    [
        "MAC,Storage MAC",
        "MAC,MAC (switch)",
        "MAC (PXE),MAC",
        "Boot MAC,NIC2 MAC",
        "eno1 MAC,MAC (iLO)",
        "MAC (ens1f0),Machine type",
    ],
)
def test_preferred_mac_column_is_selected(tmp_path, headings):
    (entry,) = read_table(tmp_path, f"name,role,ip,{headings}", f"master-0,master,192.0.2.11,{NIC_MAC},{BMC_MAC}")
    assert entry.node.mac == NIC_MAC


def test_only_the_ipv6_column_adds_an_address(tmp_path):
    header = "name,role,IP (storage),IP address,IPv6,IPv6 (BMC)"
    (entry,) = read_table(tmp_path, header, "master-0,master,198.51.100.11,192.0.2.11,2001:db8::11,2001:db8::111")
    assert entry.node.addresses == ["192.0.2.11", "2001:db8::11"]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("name,role,ip,NIC1 MAC,NIC2 MAC", r"column 4 \(NIC1 MAC\) and column 5 \(NIC2 MAC\)"),
        ("name,role,NIC1 IP,NIC2 IP", r"column 3 \(NIC1 IP\) and column 4 \(NIC2 IP\)"),
        ("name,hostname,role,ip", r"column 1 \(name\) and column 2 \(hostname\)"),
        ("name,role,ip,MAC (RAC)", r"column 4 \(MAC \(RAC\)\)"),
    ],
    ids=["two-macs", "two-addresses", "two-names", "unknown-qualifier"],
)
def test_ambiguous_header_error_names_columns(tmp_path, header, expected):
    with pytest.raises(InputError, match=f"nodes.csv:1: .*{expected}"):
        read_table(tmp_path, header, "master-0,master,192.0.2.11")


def generate_shifted_rows(cells):
    """Yield `cells` with one separator too many or too few, also cut to the length of the header."""
    for index in range(len(cells)):
        with_extra_cell = [*cells[:index], "", *cells[index:]]
        yield with_extra_cell
        yield with_extra_cell[:-1]
        yield [*cells[:index], *cells[index + 1 :]]


@pytest.mark.parametrize("neighbour", [heading for heading in CELLS if heading != "BMC password"])
def test_shifted_password_is_neither_printed_nor_accepted(tmp_path, neighbour):
    others = [heading for heading in CELLS if heading not in (neighbour, "BMC password")]
    pairs = ([neighbour, "BMC password"], ["BMC password", neighbour])
    for pair, index in itertools.product(pairs, range(len(others) + 1)):
        headings = [*others[:index], *pair, *others[index:]]
        cells = [CELLS[heading] for heading in headings]
        assert read_table(tmp_path, ",".join(headings), ",".join(cells))[0].node.name == "master-0"
        for row in generate_shifted_rows(cells):
            try:
                output = repr(read_table(tmp_path, ",".join(headings), ",".join(row)))
            except InputError as error:
                output = str(error)
            assert PASSWORD not in output, (headings, row)


def test_password_from_ignored_column_is_rejected_as_name(tmp_path):
    with pytest.raises(InputError, match=r"nodes.csv:2: a password may have moved into column 5 \(name\)"):
        read_table(tmp_path, "role,ip,iLO user,iLO password,name,rack", f"master,192.0.2.11,root,,{PASSWORD},master-0")


def test_invalid_cell_is_named_by_row_and_column(tmp_path):
    with pytest.raises(InputError, match=r"nodes.csv:2: column 4 \(MAC\) must contain a MAC address\.$"):
        read_table(tmp_path, "name,role,ip,MAC", f"master-0,master,192.0.2.11,{PASSWORD}")


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("row_count", [1, 1000])
def test_unclosed_quote_is_detected_in_linear_time(tmp_path, separator, row_count):
    rows = [f"x,worker-{index},worker,198.18.{index // 250}.{index % 250}" for index in range(row_count)]
    lines = ["notes,name,role,ip", '"x,master-0,master,192.0.2.11', *rows]
    started = time.process_time()
    with pytest.raises(InputError, match=r"nodes.csv:2: a quote is not closed"):
        read_table(tmp_path, *(line.replace(",", separator) for line in lines))
    assert time.process_time() - started < 1
