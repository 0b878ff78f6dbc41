---
# The scenarios run on a lab site: make integration ARGS="-k molecule"
prerun: false
dependency:
  name: galaxy
  enabled: false
driver:
  name: default
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${LAB_SITE}/inventory.json
scenario:
  test_sequence:
    - converge
    - idempotence
    - verify
