---
- name: Edit HAProxy's configuration, reload and verify
  groundcrew.openshift.haproxy_config:
    services: "{{ fix_haproxy_services }}"
    config: "{{ fix_haproxy_config }}"
    validate: "{{ fix_haproxy_validate_command }}"
    take_over: "{{ preflight_take_over | default([]) }}"
    partial: "{{ not fix_haproxy_strict | bool }}"
    _reload:
      service: "{{ fix_haproxy_service }}"
      command: "{{ fix_haproxy_reload_command }}"
  register: __fix_haproxy_edited
  failed_when: false  # The next task reports any failure.

- name: Report the result
  groundcrew.openshift.__private.repair_outcome:
    edited: "{{ __fix_haproxy_edited }}"
    strict: "{{ fix_haproxy_strict | bool }}"
  register: fix_haproxy_result
