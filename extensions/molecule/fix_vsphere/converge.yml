---
- name: Create two folders, and set disk.EnableUUID
  hosts: localhost
  gather_facts: false
  roles:
    - role: groundcrew.openshift.fix_vsphere
      vars:
        fix_vsphere_server: vcenter.corp.test
        fix_vsphere_folders: [/DC0/vm/ocp/lab, /DC0/vm/ocp/other]
        fix_vsphere_disk_uuid: [/DC0/vm/master-0]
