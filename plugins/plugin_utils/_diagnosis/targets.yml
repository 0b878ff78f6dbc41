---
# Classifies the target of a failed connection. The first matching entry wins.
#   label: the target's name in findings.
#   url:   a regular expression for scheme://host:port/path. The scheme is "proxy" for a connection to the proxy itself.
#   line:  a regular expression that the lower-case line must match.
- {name: proxy, label: The proxy, url: '^proxy:'}
- {name: local, label: A service on the same machine, url: '//(localhost|127\.[\d.]+|\[::1\]):'}
- {name: mcs, label: The machine config server, url: ':22623'}
# A disconnected cluster installs without these.
- {name: optional, label: An external service, url: '\b(registry|console|cloud|connect|sso)\.redhat\.(io|com)|(api|infogw)\.openshift\.com'}
# The cluster's names come first, because they can contain words such as esx or vcenter.
- {name: api_int, label: The internal API, url: '^(https)?://api-int\.[^/]*:(6443|0)\b'}
- {name: api, label: The API, url: '^(https)?://api\.[^/]*:(6443|0)\b'}
- {name: esxi, label: The ESXi host, url: '/nfc/'}
- {name: ingress, label: The ingress, url: '\.apps[.-]'}
- {name: internal, label: A service of the cluster, url: '\.svc(\.cluster\.local)?:'}
- {name: internal, label: A pod, url: '//[\d\[]', line: '(readiness|liveness|startup) probe|probetype='}
- {name: esxi, label: The ESXi host, url: '//[\w.-]*esxi?[\d.-]'}
- {name: ovirt, label: The oVirt engine, url: '/ovirt-engine'}
- {name: openstack, label: OpenStack, url: '/v3/auth|/v2\.[01]\b|/v2/images|/identity|:(13\d\d\d|877[46]|9696|9292)\b|:5000/v3'}
- {name: vcenter, label: vCenter, url: '/(sdk|pbm|rest/|api/session)|//[\w.-]*(vcenter|vcsa)'}
- {name: registry, label: The registry, url: '^docker:|/v2/|quay\.io'}
- {name: boot_image, label: The boot image server, url: '//(rhcos|releases-\w+-rhcos|builds\.coreos|mirror\.openshift)'}
- {name: boot_server, label: The boot file server, url: '\.ign$'}
- {name: boot_server, label: The boot file server, url: '//[^:](?!.*:6443)', line: 'ignition\[|get error|coreos-(installer|livepxe)|rootfs'}
- {name: metadata, label: The metadata service, url: '//169\.254\.169\.254'}
- {name: api_int, label: The internal API, url: '//api-int\.'}
- {name: api, label: The API, url: '//(\w+-)?api\.[^/]*:(6443|0)\b|//api\.'}
- {name: api, label: The API, url: ':6443|//:0', line: 'kubernetes api|clusteroperator|(connect|connection) to the server|bootstrap failed|to initialize'}
- {name: api, label: The API, url: '//[a-z][^/]*:6443'}
- {name: service6, label: The kubernetes service, url: '//\[[\da-f:]+::1\]:443'}
- {name: service, label: The kubernetes service, url: '//\d+\.\d+\.\d*0\.1:443'}
- {name: etcd, label: etcd, url: ':23(79|80)\b|//_?etcd-'}
- {name: kubelet, label: A node's kubelet, url: ':10250'}
- {name: ssh, label: A node's SSH port, url: ':22$'}
- {name: vcenter, label: vCenter, url: ':(443|0)$', line: 'vsphere|vcenter'}
- {name: registry, label: The registry, url: '//[^:]', line: 'registry|pull(ing)? image|unable to pull|imagepull|initializing source'}
- {name: named, label: The host, url: '//[a-z][\w.-]*:'}
- {name: other, label: A server, url: ''}
