---
- name: Show which hosts were edited
  ansible.builtin.assert:
    that: true
    quiet: true
  changed_when: true
  delegate_to: "{{ __preflight_edited_host | default('localhost') }}"
  loop: "{{ __preflight_observed.results[-1].edited_hosts }}"
  loop_control:
    loop_var: __preflight_edited_host

- name: Report the result
  ansible.builtin.import_tasks: conclude.yml
