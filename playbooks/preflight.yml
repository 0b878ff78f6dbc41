---
- name: Check the site before an OpenShift install
  hosts: >-
    {{ lookup('groundcrew.openshift.__private.play_hosts', 'preflight',
    'clusters' if groups.clusters | default([]) else 'localhost') }}
  gather_facts: false
  # Also run with --skip-tags=always or --skip-tags=tagged.
  tags:
    - "{{ 'untagged' if ansible_skip_tags | default([]) | intersect(['always', 'tagged']) else 'always' }}"
  tasks:
    - name: Check
      ansible.builtin.import_role:
        name: groundcrew.openshift.preflight
        tasks_from: check.yml
      vars:
        __preflight_is_own_play: true
        __preflight_targets: "{{ query('groundcrew.openshift.__private.targets') }}"
        __preflight_stops_all: false
