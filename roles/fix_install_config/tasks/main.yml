---
- name: Edit the install directory
  groundcrew.openshift.install_config:
    path: "{{ fix_install_config_path }}"
    network_type: "{{ fix_install_config_network_type }}"
    machine_networks: "{{ fix_install_config_machine_networks }}"
    primary_family: "{{ fix_install_config_primary_family | default(omit, true) }}"
    no_proxy: "{{ fix_install_config_no_proxy }}"
    external_dns: "{{ fix_install_config_external_dns }}"
    rewrite: "{{ fix_install_config_rewrite }}"
    normalise_trust_bundle: "{{ fix_install_config_normalise_trust_bundle }}"
    move_state_aside: "{{ fix_install_config_move_state_aside }}"
    take_over: "{{ preflight_take_over | default([]) }}"
    partial: "{{ not fix_install_config_strict | bool }}"
    _reload:
      run: ""  # Generate a new run ID.
  register: __fix_install_config_edited
  failed_when: false  # The next task reports any failure.

- name: Report the result
  groundcrew.openshift.__private.repair_outcome:
    edited: "{{ __fix_install_config_edited }}"
    strict: "{{ fix_install_config_strict | bool }}"
  register: fix_install_config_result
