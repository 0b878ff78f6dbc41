---
- name: Check the site, repair it, and check again
  hosts: >-
    {{ lookup('groundcrew.openshift.__private.play_hosts', 'remediate',
    'clusters' if groups.clusters | default([]) else 'localhost') }}
  gather_facts: false
  tasks:
    - name: Repair
      ansible.builtin.import_role:
        name: groundcrew.openshift.remediate
        rolespec_validate: false  # The role validates its input, and sets the job's artifacts even if it is invalid.
      vars:
        __preflight_is_own_play: true
