---
- name: Open ports in firewalld and SELinux
  groundcrew.openshift.firewall_config:
    ports: "{{ fix_firewall_ports }}"
    selinux: "{{ fix_firewall_selinux }}"
    partial: "{{ not fix_firewall_strict | bool }}"
    _reload:
      run: ""  # Generate a new run ID.
  register: __fix_firewall_edited
  failed_when: false  # The next task reports any failure.

- name: Report the result
  groundcrew.openshift.__private.repair_outcome:
    edited: "{{ __fix_firewall_edited }}"
    strict: "{{ fix_firewall_strict | bool }}"
  register: fix_firewall_result
