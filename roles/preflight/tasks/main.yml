---
- name: List the hosts
  ansible.builtin.import_tasks: hosts.yml

- name: Check
  ansible.builtin.import_tasks: check.yml

- name: Stop all hosts after run_once
  ansible.builtin.import_tasks: stop.yml
