---
- name: Change Neutron
  groundcrew.openshift.openstack_config:
    cloud: "{{ fix_openstack_cloud }}"
    subnets: "{{ fix_openstack_subnets }}"
    rules: "{{ fix_openstack_rules }}"
    unnamed_ports: "{{ fix_openstack_unnamed_ports }}"
    _reload:
      run: ""  # Generate a new run ID.
  register: __fix_openstack_edited
  failed_when: false  # The next task reports any failure.

- name: Report the result
  groundcrew.openshift.__private.repair_outcome:
    edited: "{{ __fix_openstack_edited }}"
    strict: "{{ fix_openstack_strict | bool }}"
  register: fix_openstack_result
