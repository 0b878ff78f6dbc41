---
- name: List the hosts
  ansible.builtin.import_role:
    name: groundcrew.openshift.preflight
    tasks_from: hosts.yml
  vars:
    __preflight_purpose: diagnose

- name: Read the logs, and identify the cause
  groundcrew.openshift.__private.diagnose:
    target: "{{ __preflight_target.label }}"
    last: "{{ __preflight_target.last }}"
    is_own_play: "{{ __preflight_is_own_play }}"
  delegate_to: "{{ __preflight_target.host | default('localhost') }}"
  connection: "{{ __preflight_target.connection | default('local') }}"
  loop: "{{ __preflight_hosts.targets }}"
  loop_control:
    loop_var: __preflight_target
    label: "{{ __preflight_target.label }}"
  register: __preflight_observed

- name: Report the result
  ansible.builtin.import_role:
    name: groundcrew.openshift.preflight
    tasks_from: conclude.yml

- name: Stop all hosts after run_once
  ansible.builtin.import_role:
    name: groundcrew.openshift.preflight
    tasks_from: stop.yml
