---
- name: Write to the northbound database and wait for the southbound database
  groundcrew.openshift.__private.ovn_dns:
    switch: "{{ fix_ovn_switch }}"
    records: "{{ fix_ovn_records }}"
    attach: "{{ fix_ovn_attach }}"
    command_prefix: "{{ fix_ovn_command_prefix }}"
    northbound: "{{ fix_ovn_northbound }}"
    southbound: "{{ fix_ovn_southbound }}"
    _reload:
      run: ""  # Generate a new run ID.
  register: __fix_ovn_edited
  failed_when: false  # The next task reports any failure.

- name: Report the result
  groundcrew.openshift.__private.repair_outcome:
    edited: "{{ __fix_ovn_edited }}"
    strict: "{{ fix_ovn_strict | bool }}"
  register: fix_ovn_result
