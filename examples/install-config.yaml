---
apiVersion: v1
baseDomain: example.test
metadata:
  name: lab
compute:
  - name: worker
    replicas: 0
controlPlane:
  name: master
  replicas: 3
networking:
  networkType: OVNKubernetes
  machineNetwork:
    - cidr: 192.0.2.0/24
  serviceNetwork:
    - 172.30.0.0/16
platform:
  none: {}
pullSecret: '{"auths":{"registry.example.test":{"auth":"dXNlcjpwYXNzd29yZA=="}}}'
sshKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAILE8zAT00L8xJgwOxG4KV90GhqnHsN5Se8froqKDkHDY core@lab
