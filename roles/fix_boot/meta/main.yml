---
galaxy_info:
  author: The groundcrew maintainers
  description: Repair the Ignition files and boot menus on a TFTP or HTTP server
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
