---
- name: Verify
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Read the verdict
      ansible.builtin.assert:
        that: (lookup('file', lookup('env', 'LAB_SITE') ~ '/preflight-report/report.json') | from_json).verdict == 'ready'
