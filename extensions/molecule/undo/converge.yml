---
- name: Revert the last run of repairs
  hosts: localhost
  gather_facts: false
  vars_files:
    - "{{ lookup('env', 'LAB_SITE') }}/variables.json"
  roles:
    - groundcrew.openshift.undo
