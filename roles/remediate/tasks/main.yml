---
- name: Repair the site
  ansible.builtin.import_role:
    name: groundcrew.openshift.preflight
    rolespec_validate: false
  vars:
    __preflight_purpose: repair
