---
galaxy_info:
  author: The groundcrew maintainers
  description: Repair OVN's internal DNS records
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
