---
namespace: groundcrew
name: openshift
version: 0.2.0
readme: README.md
authors:
  - The groundcrew maintainers
description: Finds what would make an on-premises OpenShift or OKD install fail before any node boots, and repairs it in place.
license:
  - GPL-3.0-or-later
# Galaxy requires a URL here. The source has no public home, so this is the address of the collection's page there.
repository: https://galaxy.ansible.com/ui/repo/published/groundcrew/openshift/
tags:
  - infrastructure
  - networking
  - openshift
  - okd
build_ignore:
  - .ansible
  - .cache
  - .ci
  - .gitignore
  - .mypy_cache
  - .pytest_cache
  - .ruff_cache
  - .venv
  - "*.tar.gz"
  - Makefile
  - changelogs/.plugin-cache.yaml
  - collections
  - context
  - execution-environment.yml
  - extensions
  - playbooks/collections
  - preflight-report
  - preflight.yml
  - pyproject.toml
  - scripts
  - tests
