---
# The action reads the credentials from variables, so that they never appear in task arguments.
- name: Change vCenter and the trust store
  groundcrew.openshift.vsphere_config:
    server: "{{ fix_vsphere_server }}"
    folders: "{{ fix_vsphere_folders }}"
    grants: "{{ fix_vsphere_grants }}"
    disk_uuid: "{{ fix_vsphere_disk_uuid }}"
    authorities: "{{ fix_vsphere_authorities }}"
    _reload:
      run: ""  # Generate a new run ID.
  register: __fix_vsphere_edited
  failed_when: false  # The next task reports any failure.

- name: Report the result
  groundcrew.openshift.__private.repair_outcome:
    edited: "{{ __fix_vsphere_edited }}"
    strict: "{{ fix_vsphere_strict | bool }}"
  register: fix_vsphere_result
