---
galaxy_info:
  author: The groundcrew maintainers
  description: Repair vCenter objects, and add vCenter's CA to the installer host's trust store
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
