---
argument_specs:
  main:
    short_description: Repair vCenter objects, and add vCenter's CA to the installer host's trust store
    description: >-
      The controller calls the vCenter API over verified TLS, and reads each change back to verify it. CA certificates
      are installed on the play's host.
      Registers the result in fix_vsphere_result.outcome.
    version_added: 0.1.0
    author: The groundcrew maintainers
    examples: |
      - name: Create two folders, and set disk.EnableUUID
        hosts: localhost
        gather_facts: false
        roles:
          - role: groundcrew.openshift.fix_vsphere
            vars:
              fix_vsphere_server: vcenter.corp.test
              fix_vsphere_folders: [/DC0/vm/ocp/lab, /DC0/vm/ocp/other]
              fix_vsphere_disk_uuid: [/DC0/vm/master-0]
    options:
      fix_vsphere_server:
        type: str
        description: vCenter's name or address, with an optional port.
      fix_vsphere_user:
        type: raw
        description: >-
          The vCenter user name. If it and the password are not set, the environment variables VMWARE_USER and
          VMWARE_PASSWORD are used.
      fix_vsphere_password:
        type: raw
        description: The password of fix_vsphere_user.
      fix_vsphere_admin_user:
        type: raw
        description: An administrator's user name, used instead of fix_vsphere_user to apply fix_vsphere_grants.
      fix_vsphere_admin_password:
        type: raw
        description: The administrator's password.
      fix_vsphere_folders:
        type: list
        elements: str
        description: The full paths of VM folders that should exist, such as /dc/vm/lab.
      fix_vsphere_grants:
        type: list
        elements: dict
        description: >-
          Privileges to grant. Each entry has the C(path) of an existing object, C(user), C(privileges) and optionally
          C(propagate). The user keeps all existing privileges.
      fix_vsphere_disk_uuid:
        type: list
        elements: str
        description: The full paths of VMs that should have disk.EnableUUID. VMs that are powered on are not modified.
      fix_vsphere_authorities:
        type: list
        elements: str
        description: >-
          CA certificates in PEM format to add to the host's trust store, which requires root. They are also used to
          verify vCenter's certificate.
      fix_vsphere_strict:
        type: bool
        default: true
        description: >-
          Fail if an entry cannot be applied. If false, only report the problem in fix_vsphere_result.
