---
- name: Revert the repairs of the last run
  # Include the clusters, so that a --limit with both localhost and a cluster is also rejected.
  hosts: >-
    {{ lookup('groundcrew.openshift.__private.play_hosts', 'undo',
    'localhost:clusters' if ansible_limit is defined and groups.clusters | default([]) else 'localhost') }}
  gather_facts: false
  tasks:
    - name: Reject --limit
      ansible.builtin.fail:
        msg: A run is undone for all clusters and servers at once, so leave --limit out.
      when: ansible_play_hosts_all != ['localhost']

    - name: Undo
      ansible.builtin.import_role:
        name: groundcrew.openshift.undo
