---
galaxy_info:
  author: The groundcrew maintainers
  description: Revert the last run of repairs.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
