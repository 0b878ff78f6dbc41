---
# meta/argument_specs.yml describes each variable.
fix_vsphere_server: ""
fix_vsphere_user: ""
fix_vsphere_password: ""
fix_vsphere_admin_user: ""
fix_vsphere_admin_password: ""
fix_vsphere_folders: []
fix_vsphere_grants: []
fix_vsphere_disk_uuid: []
fix_vsphere_authorities: []
fix_vsphere_strict: true
