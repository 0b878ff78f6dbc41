---
galaxy_info:
  author: The groundcrew maintainers
  description: Open ports in firewalld and SELinux.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
