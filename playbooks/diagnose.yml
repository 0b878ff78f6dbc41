---
- name: Find the root cause of a failed install
  hosts: >-
    {{ lookup('groundcrew.openshift.__private.play_hosts', 'diagnose',
    'clusters' if groups.clusters | default([]) else 'localhost') }}
  gather_facts: false
  # Also run with --skip-tags=always or --skip-tags=tagged.
  tags:
    - "{{ 'untagged' if ansible_skip_tags | default([]) | intersect(['always', 'tagged']) else 'always' }}"
  tasks:
    - name: Diagnose
      ansible.builtin.import_role:
        name: groundcrew.openshift.diagnose
        rolespec_validate: false  # The role validates its input, and sets the job's artifacts even if it is invalid.
      vars:
        __preflight_is_own_play: true
