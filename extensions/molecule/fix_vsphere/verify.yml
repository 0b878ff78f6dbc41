---
- name: Verify
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Ask vCenter
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", "-"]
        stdin: |
          import os
          from pyVim.connect import SmartConnect
          login = {"user": os.environ["VMWARE_USER"], "pwd": os.environ["VMWARE_PASSWORD"]}
          find = SmartConnect(host="vcenter.corp.test", **login).content.searchIndex.FindByInventoryPath
          print([each.name for each in find("/DC0/vm/ocp").childEntity])
          print([each.value for each in find("/DC0/vm/master-0").config.extraConfig if each.key == "disk.EnableUUID"])
      register: seen
      changed_when: false
      failed_when: seen.stdout_lines != ["['lab', 'other']", "['TRUE']"]
