---
- name: List the hosts
  ansible.builtin.import_role:
    name: groundcrew.openshift.preflight
    tasks_from: hosts.yml
  vars:
    __preflight_purpose: undo

- name: Find the backups on each server
  groundcrew.openshift.__private.backups:
    run: "{{ undo_run }}"
  delegate_to: "{{ __undo_target.host | default('localhost') }}"
  connection: "{{ __undo_target.connection | default('local') }}"
  loop: "{{ __preflight_hosts.targets }}"
  loop_control:
    loop_var: __undo_target
    label: "{{ __undo_target.label }}"
  register: __undo_backups
  ignore_unreachable: true
  failed_when: false  # The next task reports errors.

- name: Verify that the entire run can be reverted
  groundcrew.openshift.__private.undo_plan:
    hosts: "{{ __undo_backups.results }}"
    run: "{{ undo_run }}"
  register: __undo_plan

- name: Restore one host at a time
  ansible.builtin.include_tasks: host.yml
  loop: "{{ __undo_plan.steps }}"
  loop_control:
    loop_var: __undo_step
    label: "{{ __undo_step.label }}"
