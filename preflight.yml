---
- name: Check the site
  ansible.builtin.import_playbook: playbooks/preflight.yml
