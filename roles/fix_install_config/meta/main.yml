---
galaxy_info:
  author: The groundcrew maintainers
  description: Repair install-config.yaml in place.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
