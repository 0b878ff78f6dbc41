---
galaxy_info:
  author: The groundcrew maintainers
  description: Identify the cause of a failed OpenShift or OKD install from its logs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
