"""Scanning of complete, truncated and corrupt log files and archives."""

import bz2
import gzip
import io
import lzma
import os
import random
import tarfile
import zipfile

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._logs import streams
from ansible_collections.groundcrew.openshift.plugins.module_utils._logs.model import FailedConnection
from ansible_collections.groundcrew.openshift.plugins.module_utils._logs.scan import scan_logs

from tests.lab.logs import VCENTER_LOOKUP_FAILURE, make_tar_archive

TEXT = f"first\nsecond\n{VCENTER_LOOKUP_FAILURE}\nlast\n"
LOG = TEXT.encode()


def scan_bytes(directory, content, exclude=()):
    (directory / "input").write_bytes(content)
    return scan_logs([str(directory / "input")], [], list(exclude))


def list_locations(result):
    return [(match.file.partition("input")[2], match.line, match.failed_connection.host) for match in result.matches]


def make_zip_archive(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as target:
        for name, content in files.items():
            target.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "member_path"),
    [
        pytest.param(LOG.replace(b"\n", b"\r\n"), "", id="crlf"),
        pytest.param(LOG.replace(b"\n", b"\r"), "", id="cr"),
        pytest.param(b"\xef\xbb\xbf" + LOG.removesuffix(b"\nlast\n"), "", id="utf-8-bom"),
        pytest.param(TEXT.replace("\n", "\r\n").encode("utf-16"), "", id="utf-16"),
        pytest.param(
            b"\0" * 9000 + b"\xff\xe9" + LOG.replace(b"dial", b"\x1b[0;31mdial\x1b[0m"), "", id="serial-console"
        ),
        pytest.param(LOG.replace(b"second", b"a b " * 500_000), "", id="long-other-line"),
        pytest.param(
            LOG.replace(b"failed to", b"a b " * 500_000).replace(b"host\n", b"host" + b" c" * 500_000 + b"\n"),
            "",
            id="long-matching-line",
        ),
        pytest.param(
            b"a:\n  b:\n  - message: 'dial tcp: lookup\n      vcenter.corp.test on 172.30.0.10:53: no\n      such host'\n",
            "",
            id="folded-yaml",
        ),
        pytest.param(TEXT.replace(" ", "\xa0").encode(), "", id="no-break-spaces"),
        pytest.param(gzip.compress(LOG), "", id="gzip"),
        pytest.param(bz2.compress(LOG, 1), "", id="bzip2"),
        pytest.param(lzma.compress(LOG), "", id="xz"),
        pytest.param(
            make_tar_archive({"./x/a.log": LOG, "x/binary": random.Random(1).randbytes(9000) + LOG}, "w:xz"),
            "!x/a.log",
            id="tar-with-binary",
        ),
        pytest.param(
            make_zip_archive({"b.tar.gz": make_tar_archive({"journal.log.gz": gzip.compress(LOG)})}),
            "!b.tar.gz!journal.log.gz",
            id="nested-in-zip",
        ),
        pytest.param(make_tar_archive({"z.zip": make_zip_archive({"a": LOG})}, "w"), "!z.zip!a", id="zip-in-tar"),
    ],
)
def test_line_is_found_in_any_encoding_or_archive(tmp_path, content, member_path):
    result = scan_bytes(tmp_path, content)
    assert list_locations(result) == [(member_path, 3, "vcenter.corp.test")]
    assert result.problems == []
    assert os.listdir(tmp_path) == ["input"]
    assert len(result.matches[0].excerpt) < 700


@pytest.mark.parametrize("seed", range(40))
def test_corrupt_archive_yields_earlier_members_and_one_problem(tmp_path, seed):
    rng = random.Random(seed)
    files = {"a.log": LOG, **{f"{index}.log": rng.randbytes(20_000).hex("\n", 40).encode() for index in range(4)}}
    mode = rng.choice(["w", "w:gz", "w:xz"])
    archive = make_tar_archive(files, mode)
    offset = rng.randrange(len(archive) // 4, len(archive) * 9 // 10)
    noise = rng.randbytes(9)
    corrupted = archive[:offset]
    if mode != "w" and rng.random() < 0.4:
        corrupted += noise + archive[offset + 9 :]
    result = scan_bytes(tmp_path, corrupted)
    assert list_locations(result) == [("!a.log", 3, "vcenter.corp.test")]
    assert len(result.problems) == 1


def test_last_line_before_truncation_is_read(tmp_path):
    result = scan_bytes(tmp_path, make_tar_archive({"a.log": LOG * 2}, "w")[: tarfile.BLOCKSIZE + len(LOG)])
    assert [match.count for match in result.matches] == [1]
    assert "truncated" in result.problems[0].message


def test_corrupt_member_does_not_affect_other_members(tmp_path):
    result = scan_bytes(
        tmp_path, make_tar_archive({"bad.gz": gzip.compress(b"x" * 99)[:-9], "a.log": LOG, "key": LOG}), ["key"]
    )
    assert list_locations(result) == [("!a.log", 3, "vcenter.corp.test")]
    assert result.problems[0].file.endswith("!bad.gz")


def nest_archive(pack, depth):
    return pack(nest_archive(pack, depth - 1)) if depth else LOG


def make_tar_header(size, kind):
    member = tarfile.TarInfo("big")
    member.size = size
    member.type = kind
    return member.tobuf(tarfile.GNU_FORMAT) + bytes(1024)


@pytest.mark.parametrize(
    ("make_content", "message"),
    [
        pytest.param(
            lambda: nest_archive(lambda inner: make_tar_archive({"a": inner}), 5), "nested more than 4", id="nested-tar"
        ),
        pytest.param(lambda: nest_archive(gzip.compress, 9), "nested more than 4", id="nested-gzip"),
        pytest.param(lambda: gzip.compress(bytes(4 << 20)) * 100, "500 times", id="compression-ratio"),
        pytest.param(lambda: make_tar_header(1 << 40, tarfile.REGTYPE), "500 times", id="huge-member"),
        pytest.param(lambda: make_tar_header(1 << 30, tarfile.GNUTYPE_LONGNAME), "a header of more", id="huge-header"),
    ],
)
def test_decompression_bomb_hits_limit(tmp_path, monkeypatch, make_content, message):
    monkeypatch.setattr(streams, "RATIO_FROM_BYTES", 1 << 20)
    (problem,) = scan_bytes(tmp_path, make_content()).problems
    assert message in problem.message


def test_directory_with_symlink_loop_and_fifo_is_read_once(tmp_path):
    (tmp_path / "a.log").write_bytes(LOG)
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "twin").symlink_to(tmp_path / "a.log")
    os.mkfifo(tmp_path / "pipe")
    result = scan_logs([str(tmp_path), str(tmp_path / "pipe"), str(tmp_path / "none*")], [], [])
    assert result.files == 1
    assert len(result.problems) == 1
    assert len(result.missing) == 1


def test_many_similar_failures_do_not_displace_different_one(tmp_path):
    flood = "".join(
        f"dial tcp 10.128.{index >> 8}.{index & 255}:{index % 900}: connect: connection refused\n"
        for index in range(9000)
    )
    result = scan_bytes(tmp_path, flood.encode() + LOG)
    assert len(result.matches) < 4002
    assert "vcenter.corp.test" in {match.failed_connection.host for match in result.matches}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        pytest.param(
            'Get \\"https://u:p@A.test:6443/v?t=1\\": EOF',
            [FailedConnection("eof", "https", "a.test", "", 6443, "/v")],
            id="escaped-url",
        ),
        pytest.param(
            "read tcp 192.0.2.3:4->[2001:db8::5]:80: read: connection reset by peer",
            [FailedConnection("eof", "", "2001:db8::5", "2001:db8::5", 80)],
            id="ipv6-reset",
        ),
        pytest.param(
            "curl: (6) Could not resolve host: a.test",
            [FailedConnection("no_such_host", host="a.test")],
            id="curl-resolve",
        ),
        pytest.param(
            "curl: (7) Failed to connect to a.test port 22623 after 0 ms: No route to host",
            [FailedConnection("no_route", host="a.test", port=22623)],
            id="curl-no-route",
        ),
        pytest.param("see https://a.test/ about an unexpected EOF, which is forbidden", [], id="ambiguous-words"),
        pytest.param(
            "[lookup a.test: no such host]: dial tcp 192.0.2.9:443: i/o timeout (context deadline exceeded)",
            [
                FailedConnection("no_such_host", host="a.test"),
                FailedConnection("timeout", "", "192.0.2.9", "192.0.2.9", 443),
            ],
            id="two-failures",
        ),
    ],
)
def test_failed_connection_is_parsed(tmp_path, line, expected):
    assert [match.failed_connection for match in scan_bytes(tmp_path, line.encode()).matches] == expected


@pytest.mark.parametrize("seed", range(20))
def test_lines_that_differ_only_in_numbers_are_counted_separately(tmp_path, seed):
    rng = random.Random(seed)
    templates = ['Get "https://{host}:{port}/x": EOF', "dial tcp {host}:{port}: i/o timeout", "Failed to connect to {host} port {port}: Connection refused"]  # fmt: skip
    template = rng.choice(templates)
    endpoints = [(rng.choice(["192.0.2.5", "192.0.2.6", "m0.test", "m1.test", "ma.test"]), rng.choice([443, 6443])) for _ in range(50)]  # fmt: skip
    result = scan_bytes(tmp_path, "\n".join(template.format(host=host, port=port) for host, port in endpoints).encode())
    assert {(match.failed_connection.host, match.failed_connection.port): match.count for match in result.matches} == {
        endpoint: endpoints.count(endpoint) for endpoint in endpoints
    }
