---
galaxy_info:
  author: The groundcrew maintainers
  description: Finds what would make an OpenShift or OKD install fail. Writes only to its report directory.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
