---
argument_specs:
  main:
    short_description: Identify the cause of a failed install from its logs
    description:
      - Reads the installer's log, pasted output, journals, log bundles and must-gathers.
      - Sends no packets to the site unless preflight_confirm is true.
      - Reports each cause under the ID of the check that detects it, and stores the report in preflight_report.
      - Uses preflight_install_config, preflight_installer_host, preflight_report_dir and preflight_fail_on from the
        role preflight. With preflight_confirm, it uses all variables of that role.
    version_added: 0.1.0
    author: The groundcrew maintainers
    examples: |
      - name: Identify the cause of a failed install
        hosts: localhost
        gather_facts: false
        roles:
          - role: groundcrew.openshift.diagnose
            vars:
              preflight_logs: /srv/clusters/lab/.openshift_install.log
              preflight_fail_on: never
    options:
      preflight_logs:
        type: list
        elements: str
        description: >-
          Paths of log files, archives and directories. Defaults to the installer's log, the log bundles and the
          must-gathers in the install directory.
      preflight_confirm:
        type: raw
        description: >-
          Boolean. If true, the checks for the suspected causes are run against the site; if the logs are inconclusive,
          all checks are run. Defaults to false.
