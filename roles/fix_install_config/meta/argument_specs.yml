---
argument_specs:
  main:
    short_description: Repair install-config.yaml in place
    description: >-
      Edits the file in place and parses it again to verify each edit. Comments, key order and quoting are preserved.
      Registers the result in
      fix_install_config_result.outcome.
    version_added: 0.1.0
    author: The groundcrew maintainers
    examples: |
      - name: Replace deprecated settings in install-config
        hosts: helper
        gather_facts: false
        roles:
          - role: groundcrew.openshift.fix_install_config
            vars:
              fix_install_config_path: /var/home/root/lab
              fix_install_config_network_type: OVNKubernetes
              fix_install_config_rewrite: [networking.machineCIDR]
    options:
      fix_install_config_path:
        type: str
        description: As O(groundcrew.openshift.install_config#module:path).
      fix_install_config_network_type:
        type: str
        description: As O(groundcrew.openshift.install_config#module:network_type).
      fix_install_config_machine_networks:
        type: list
        elements: str
        description: As O(groundcrew.openshift.install_config#module:machine_networks).
      fix_install_config_primary_family:
        type: raw
        description: As O(groundcrew.openshift.install_config#module:primary_family).
      fix_install_config_no_proxy:
        type: list
        elements: str
        description: As O(groundcrew.openshift.install_config#module:no_proxy).
      fix_install_config_external_dns:
        type: list
        elements: str
        description: As O(groundcrew.openshift.install_config#module:external_dns).
      fix_install_config_rewrite:
        type: list
        elements: str
        description: As O(groundcrew.openshift.install_config#module:rewrite).
      fix_install_config_normalise_trust_bundle:
        type: bool
        description: As O(groundcrew.openshift.install_config#module:normalise_trust_bundle).
      fix_install_config_move_state_aside:
        type: bool
        description: As O(groundcrew.openshift.install_config#module:move_state_aside).
      fix_install_config_strict:
        type: bool
        default: true
        description: >-
          Fail if an entry cannot be applied. If false, apply the other entries and report the problems in
          fix_install_config_result.
