import pytest
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan import openstack

from tests.unit.readers.test_properties import VARIANTS, mutations

SECRET = "s3cret-never-shown"
CLOUDS = f"""clouds:
  mine:  # From Horizon
    auth:
      auth_url: https://keystone.example.test/v3
      username: "0123"
      password: {SECRET}
    verify: false
"""
AUTH = {"auth_url": "https://keystone.example.test/v3", "username": "0123", "password": SECRET}


def find_credentials(files, name="mine", **environment):
    return openstack.find_credentials(
        name,
        "lab",
        lambda path, _: files[path].encode(errors="surrogateescape") if path in files else None,
        False,
        environment,
    )


@pytest.mark.parametrize("variant", ["crlf", "bom", "no final newline", "trailing spaces", "notepad"])
def test_clouds_yaml_parses_in_any_file_format(variant):
    assert find_credentials({"./clouds.yaml": VARIANTS[variant](CLOUDS)})[1].settings == {"auth": AUTH, "verify": False}


@pytest.mark.parametrize(
    ("files", "name", "environment"),
    [
        pytest.param(
            {"lab/clouds.yaml": CLOUDS, "/etc/openstack/clouds.yaml": "[", "./secure.yaml": "clouds: {}"},
            "mine",
            {},
            id="install-directory",
        ),
        pytest.param({"/awx": CLOUDS.replace("mine", "devstack")}, "mine", {"OS_CLIENT_CONFIG_FILE": "/awx"}, id="awx"),
        pytest.param({"./clouds.yaml": CLOUDS}, "", {"OS_CLOUD": "mine"}, id="os-cloud"),
        pytest.param({"./clouds.yaml": CLOUDS.replace("mine", "openstack")}, "", {}, id="default-name"),
        pytest.param(
            {"./clouds.yaml": CLOUDS.replace(SECRET, ""), "~/.config/openstack/secure.yaml": CLOUDS},
            "mine",
            {},
            id="secure-yaml",
        ),
    ],
)
def test_credentials_search_order(files, name, environment):
    assert find_credentials(files, name, **environment)[1].settings["auth"] == AUTH


def test_unknown_cloud_does_not_fall_back_to_environment():
    info, credentials = find_credentials({"./clouds.yaml": CLOUDS}, "typo", OS_AUTH_URL="https://other.example.test")
    assert credentials is None
    assert "no cloud 'typo', only mine" in str(info.problem)


def test_corrupt_clouds_yaml_does_not_leak_password():
    for text in mutations(CLOUDS, 6, 500):
        info, credentials = find_credentials({"./clouds.yaml": text})
        assert bool(credentials) != bool(info.problem), text
        assert SECRET not in repr(info), text


def test_profile_provides_default_settings():
    clouds = CLOUDS.replace("      auth_url: https://keystone.example.test/v3\n", "") + "    profile: ours\n"
    public = f"public-clouds:\n  ours:\n    auth:\n      auth_url: {AUTH['auth_url']}\n      username: other\n"
    assert find_credentials({"./clouds.yaml": clouds, "./clouds-public.yaml": public})[1].settings == {
        "auth": AUTH,
        "verify": False,
    }
