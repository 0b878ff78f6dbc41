---
- name: Read the inventory
  groundcrew.openshift.__private.preflight_hosts:
    purpose: "{{ __preflight_purpose }}"
  register: __preflight_hosts
  no_log: "{{ __preflight_purpose != 'undo' }}"  # Callbacks would print its data. It can fail only for undo.
