---
galaxy_info:
  author: The groundcrew maintainers
  description: Check the site, repair the faults, and check again.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
