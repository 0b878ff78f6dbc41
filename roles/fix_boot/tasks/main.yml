---
- name: Edit the boot files and verify that they are served
  groundcrew.openshift.__private.boot_files:
    ignition: "{{ fix_boot_ignition }}"
    contents: >-
      {{ query('ansible.builtin.file', *(fix_boot_ignition | map(attribute='src') | list), rstrip=false)
         | map('b64encode') | list }}
    entries: "{{ fix_boot_entries }}"
    readable: "{{ fix_boot_readable }}"
    ports: "{{ fix_boot_ports }}"
    take_over: "{{ preflight_take_over | default([]) }}"
    partial: "{{ not fix_boot_strict | bool }}"
    _reload:
      run: ""  # Generate a new run ID.
  register: __fix_boot_edited
  failed_when: false  # The next task reports any failure.

- name: Report the result
  groundcrew.openshift.__private.repair_outcome:
    edited: "{{ __fix_boot_edited }}"
    strict: "{{ fix_boot_strict | bool }}"
  register: fix_boot_result
