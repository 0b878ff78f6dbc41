---
argument_specs:
  main:
    short_description: Revert the last run of repairs
    description: >-
      Restores the files from their backups and reloads the daemons, on the controller, the installer host and the
      servers. If any of the files has been modified since the repair, nothing is restored.
    version_added: 0.1.0
    author: The groundcrew maintainers
    examples: |
      - name: Revert the last run of repairs
        hosts: localhost
        gather_facts: false
        roles:
          - groundcrew.openshift.undo
    options:
      undo_run:
        type: str
        description: >-
          The ID of the run to revert, as shown in the report. Defaults to the last run.
