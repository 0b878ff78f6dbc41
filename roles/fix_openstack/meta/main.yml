---
galaxy_info:
  author: The groundcrew maintainers
  description: Repair subnets, security groups and ports in Neutron
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
