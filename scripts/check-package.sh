#!/bin/bash
# Usage: check-package.sh TOOLS galaxy|sanity [ARGUMENT...]
# Validates the built tarball outside the clone, because the tools reject the clone's symlinks. TOOLS is a venv.
set -euo pipefail

clone=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PATH="$1/bin:$PATH" ANSIBLE_COLLECTIONS_PATH="$work/collections" ANSIBLE_HOME="$work/home"
export PYTHONWARNINGS='ignore:DSA is deprecated'
# The importer starts ansible-doc once for each type of plugin.
unset PYTHONDONTWRITEBYTECODE

galaxy() {
    # `make lint` runs ansible-lint, with a stricter profile. The importer exits with 0 on most of what it logs.
    (cd "$work" && GALAXY_IMPORTER_RUN_ANSIBLE_LINT=false python -m galaxy_importer.main ./*.tar.gz) > "$work/log" 2>&1 ||
        { cat "$work/log"; exit 1; }
    if grep -E '^(WARNING|ERROR)' "$work/log"; then exit 1; fi
    tail -n 1 "$work/log"
    antsibull-docs lint-collection-docs --plugin-docs --validate-collection-refs self .
    # antsibull-changelog knows a collection by this file, which a tarball lacks.
    cp "$clone/galaxy.yml" .
    antsibull-changelog lint
    antsibull-changelog lint-changelog-yaml --strict changelogs/changelog.yaml
    antsibull-changelog generate
    diff "$clone/CHANGELOG.md" CHANGELOG.md
}

sanity() {
    mkdir tests
    cp -r "$clone/tests/config.yml" tests
    ansible-test sanity --local --python "$(python -c 'import sys; print("%d.%d" % sys.version_info[:2])')" "$@"
}

cd "$work"
ansible-galaxy collection build "$clone" < /dev/null | cat
ansible-galaxy collection install --offline ./*.tar.gz < /dev/null | tail -n 1
cd collections/ansible_collections/groundcrew/openshift
"${@:2}"
