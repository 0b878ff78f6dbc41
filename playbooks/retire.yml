---
- name: Remove nodes, or the cluster, from the site's servers
  hosts: >-
    {{ lookup('groundcrew.openshift.__private.play_hosts', 'retire',
    'clusters' if groups.clusters | default([]) else 'localhost') }}
  gather_facts: false
  tasks:
    - name: Retire
      ansible.builtin.import_role:
        name: groundcrew.openshift.preflight
        rolespec_validate: false  # The role validates its input, and sets the job's artifacts even if it is invalid.
      vars:
        __preflight_purpose: retire
        __preflight_is_own_play: true
