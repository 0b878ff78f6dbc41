"""Secrets as commands, libraries and people write them into logs."""

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._redaction import redact_secrets

LINES_WITH_SECRET = {
    "prose": 'level=error msg="login failed for user admin with password Xyzzy123"',
    "curl proxy user": "curl --proxy-user bob:Xyzzy -x http://proxy:3128",
    "space in URL password": "HTTP_PROXY=http://bob:Xyzzy 12@proxy:3128",
    "quote in URL password": r'proxyconnect tcp: http://DOMAIN\bob:a"Xyzzy@proxy:3128',
    "vCenter user with domain": "dial administrator@vsphere.local:Xyzzy@vc/sdk",
    "BIND key": 'secret "Xyzzy123==";',
    "nsupdate": "nsupdate -y hmac-sha256:key:Xyzzy==",
    "HAProxy statistics": "stats auth admin:Xyzzy",
    "crypt hash": "usermod core $6$saltsalt$Xyzzy123456789",
    "htpasswd": "htpasswd -bBc /opt/htpasswd bob Xyzzy",
    "piped to login": "echo Xyzzy | podman login --password-stdin registry",
    "activation key": "subscription-manager register --activationkey Xyzzy",
    "SOAP": '<password xsi:type="string">Xyzzy</password>',
    "URL-encoded": "password%3DXyzzy%26user",
    "assisted image URL": "https://assisted/byapikey/Xyzzy/4.16/x86_64/full.iso",
    "YAML type error": "cannot unmarshal !!str `Xyzzy12...` into int",
    "pod environment": '{"name":"OS_PASSWORD","value":"Xyzzy"}',
}
LINES_WITHOUT_SECRET = {
    "prose": "Cannot complete login due to an incorrect user name or password is what vCenter said",
    "secret's name": 'secret "pull-secret" not found',
    "port": "Get https://api.lab.example.test:6443 failed for admin@vsphere.local",
    "expiry": "the token was expired",
}


@pytest.mark.parametrize("line", LINES_WITH_SECRET.values(), ids=LINES_WITH_SECRET)
def test_secret_is_masked(line):
    assert "Xyzzy" not in redact_secrets(line)


@pytest.mark.parametrize("line", LINES_WITHOUT_SECRET.values(), ids=LINES_WITHOUT_SECRET)
def test_line_without_a_secret_is_unchanged(line):
    assert redact_secrets(line) == line
