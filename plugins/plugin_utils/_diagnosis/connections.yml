---
# Maps a failed connection to a cause. The first matching entry wins. A connection that matches none is a symptom.
#   targets:     names from targets.yml, or "any".
#   failures:    failure types from module_utils/_logs/connections.py, or "any".
#   line:        a regular expression that the lower-case line must match.
#   unless:      a regular expression that it must not match.
#   checks:      the checks that would have detected the cause, most likely first.
#   weight:      certain (never occurs in a healthy install), likely (normal if temporary), vague (unspecific), or hint.
#   stage:       determines which milestones clear the error (milestones.yml). An earlier stage ranks higher.
#   transient:   with weight certain, it fails only while it is active or if the install failed. With another weight,
#                healthy installs log it for a while, so it fails only if the install failed.
#   explanation: appended to the finding's summary.
#   sample:      a matching line, used by the tests.
- targets: [any]
  failures: [not_yet_valid]
  checks: [time.skew, time.ntp]
  weight: certain
  transient: true
  stage: image
  explanation: This machine's clock is behind, or the clock of the host that issued the certificate is ahead.
  sample: 'x509: certificate has expired or is not yet valid: current time 2021-05-13T16:00:21Z is before 2021-05-14T05:45:12Z'
- targets: [proxy]
  failures: [any]
  checks: [proxy.reachable, proxy.no_proxy, config.proxy]
  weight: certain
  transient: true
  stage: image
  sample: 'Get "https://quay.io/v2/": proxyconnect tcp: dial tcp 192.0.2.8:3128: connect: connection refused'
- targets: [any]
  failures: [proxy_login]
  checks: [proxy.reachable, proxy.no_proxy]
  weight: certain
  stage: image
  sample: 'Get "https://quay.io/v2/": Proxy Authentication Required'
- targets: [api, api_int, ingress, mcs, vcenter, esxi, openstack, ovirt, service]
  failures: [proxy_refusal]
  unless: 'get result|user "'
  checks: [proxy.no_proxy, config.proxy]
  weight: certain
  stage: api
  explanation: This response comes from a proxy, so the request did not bypass it.
  sample: 'Still waiting for the Kubernetes API: Get "https://api.lab.example.test:6443/version": Service Unavailable'
- targets: [registry, boot_image]
  failures: [proxy_refusal]
  checks: [proxy.reachable, proxy.no_proxy]
  weight: likely
  stage: image
  sample: 'pinging container registry quay.io: Get "https://quay.io/v2/": Forbidden'
- targets: [registry, vcenter, esxi, optional, named, internal, boot_image, openstack, ovirt]
  failures: [wrong_name]
  line: 'valid for [^ ]*\.apps\.'
  checks: [dns.search_domain, dns.wildcard]
  weight: certain
  stage: install
  explanation: The cluster's ingress responded, so the name matched a DNS wildcard through a search domain.
  sample: 'Get "https://quay.io/v2/": x509: certificate is valid for *.apps.lab.example.test, not quay.io'

# The platform.
- targets: [vcenter]
  failures: [no_such_host, servfail]
  checks: [vsphere.dns]
  weight: certain
  stage: infrastructure
  sample: 'Post https://vc.corp.test/sdk: dial tcp: lookup vc.corp.test on 172.30.0.10:53: no such host'
- targets: [vcenter]
  failures: [refused]
  checks: [dns.wildcard, dns.search_domain, vsphere.reachable]
  weight: certain
  stage: infrastructure
  explanation: If that is not vCenter's address, the name matched a DNS wildcard.
  sample: 'Post https://vcenter.corp.test/sdk: dial tcp 192.0.2.6:443: connect: connection refused'
- targets: [vcenter]
  failures: [timeout, no_route, eof, stalled]
  checks: [vsphere.reachable, config.cidr_overlap, proxy.no_proxy, net.mtu]
  weight: likely
  stage: infrastructure
  sample: 'Post "https://vc.corp.test/sdk": dial tcp 10.128.4.9:443: i/o timeout'
- targets: [vcenter, esxi]
  failures: [unknown_authority, wrong_name, no_san, expired, out_of_date]
  checks: [vsphere.tls]
  weight: certain
  stage: infrastructure
  sample: 'Post "https://192.0.2.40/sdk": tls: failed to verify certificate: x509: certificate signed by unknown authority'
- targets: [named, other]
  failures: [unknown_authority]
  line: 'vmware|vsphere'
  unless: 'rhcos|:6443'
  checks: [vsphere.tls]
  weight: certain
  stage: infrastructure
  sample: 'x509: certificate signed by unknown authority (while trying to verify candidate authority certificate "VMware Installer")'
- targets: [esxi]
  failures: [any]
  checks: [vsphere.esxi, proxy.no_proxy]
  weight: certain
  stage: infrastructure
  sample: 'failed to upload: Post "https://host1.corp.test/nfc/52/disk-0.vmdk": dial tcp 192.0.2.43:443: connect: connection timed out'
- targets: [ovirt]
  failures: [unknown_authority, wrong_name, no_san, expired, out_of_date]
  checks: [ovirt.ca]
  weight: certain
  stage: infrastructure
  sample: 'Post "https://engine.corp.test/ovirt-engine/sso/oauth/token": x509: certificate signed by unknown authority'
- targets: [openstack]
  failures: [no_such_host, servfail, resolver_silent]
  checks: [openstack.subnet_dns, dns.resolver, openstack.auth]
  weight: certain
  stage: infrastructure
  sample: 'GET error: Get "https://cloud.corp.test:13292/v2/images/1/file": dial tcp: lookup cloud.corp.test on 192.0.2.1:53: no such host'
- targets: [openstack]
  failures: [unknown_authority, wrong_name, no_san, expired, out_of_date]
  checks: [openstack.auth, config.trust_bundle]
  weight: certain
  stage: infrastructure
  sample: 'Post https://192.0.2.50:5000/v3/auth/tokens: x509: certificate signed by unknown authority'
- targets: [openstack, metadata]
  failures: [timeout, no_route, refused]
  checks: [openstack.services, openstack.networks, proxy.no_proxy]
  weight: likely
  stage: infrastructure
  sample: 'Post "https://cloud.corp.test:13000/v3/auth/tokens": dial tcp 192.0.2.50:13000: i/o timeout'
- targets: [boot_image]
  failures: [any]
  checks: [proxy.reachable, dns.resolver]
  weight: likely
  stage: infrastructure
  explanation: The installer host needs outbound HTTPS access with a trusted certificate, or a local copy in clusterOSImage.
  sample: 'Get "https://rhcos.mirror.openshift.com/art/rhcos.ova": x509: certificate signed by unknown authority'

# The node's own network.
- targets: [registry]
  failures: [unreachable]
  line: 'dial tcp \['
  checks: [dns.family, net.gateway, proxy.reachable]
  weight: likely
  stage: image
  sample: 'Get "https://quay.io/v2/": dial tcp [2001:db8:9::1]:443: connect: network is unreachable'
- targets: [registry]
  failures: [unreachable]
  checks: [net.gateway, dhcp.options, dhcp.lease_time]
  weight: likely
  stage: image
  explanation: The node has no default route.
  sample: 'Get "https://quay.io/v2/": dial tcp 203.0.113.9:443: connect: network is unreachable'
- targets: [api]
  failures: [unreachable]
  checks: [dns.api, cluster.api_reachable, net.gateway, dhcp.lease_time]
  weight: likely
  stage: api
  explanation: The host has no route to the resolved address.
  sample: 'Get https://api.lab.example.test:6443/version: dial tcp 198.51.100.5:6443: connect: network is unreachable'
- targets: [mcs, api_int, boot_server, etcd, vcenter, openstack, named, other]
  failures: [unreachable]
  checks: [dhcp.lease_time, dhcp.offer, dhcp.options, net.gateway]
  weight: likely
  stage: ignition
  explanation: The machine has lost its address, or never got an address or a route.
  sample: 'GET error: Get "https://api-int.lab.example.test:22623/config/master": dial tcp 192.0.2.2:22623: connect: network is unreachable'
- targets: [mcs, api_int, registry, boot_server]
  failures: [resolver_silent]
  line: 'on (\[::1\]|127\.0\.0\.1):53'
  checks: [dhcp.options, config.host_resolver, boot.arguments, dhcp.offer, dns.resolver]
  weight: likely
  stage: image
  explanation: The node queries localhost, so it has no DNS resolver configured. With a static IP, set one in NMState or with nameserver=.
  sample: 'Get "https://quay.io/v2/": dial tcp: lookup quay.io on [::1]:53: read udp [::1]:4696->[::1]:53: read: connection refused'
- targets: [mcs, api, api_int, registry, boot_server, vcenter, etcd]
  failures: [resolver_silent]
  checks: [dns.resolver, dhcp.options, lb.firewall]
  weight: likely
  stage: image
  sample: 'dial tcp: lookup api-int.lab.example.test on 192.0.2.53:53: read udp 192.0.2.11:4696->192.0.2.53:53: i/o timeout'

# The release.
- targets: [registry]
  failures: [no_such_host, servfail]
  checks: [registry.dns, dns.resolver, config.mirrors]
  weight: certain
  transient: true
  stage: image
  sample: 'Get "https://mirror.corp.test:5000/v2/": dial tcp: lookup mirror.corp.test on 192.0.2.2:53: no such host'
- targets: [registry]
  failures: [unknown_authority, wrong_name, no_san, not_tls, tls_alert]
  checks: [registry.tls, config.trust_bundle]
  weight: certain
  stage: image
  sample: 'Get "https://mirror.corp.test:5000/v2/": x509: certificate signed by unknown authority'
- targets: [registry]
  failures: [expired, out_of_date]
  checks: [registry.tls, time.skew]
  weight: certain
  stage: image
  sample: 'Get "https://mirror.corp.test:5000/v2/": x509: certificate has expired or is not yet valid'
- targets: [any]
  failures: [no_san]
  checks: [registry.tls, config.trust_bundle]
  weight: certain
  stage: image
  sample: 'x509: certificate relies on legacy Common Name field, use SANs instead'
- targets: [registry]
  failures: [stalled]
  checks: [net.mtu, proxy.reachable]
  weight: likely
  stage: image
  sample: 'Get "https://quay.io/v2/": net/http: TLS handshake timeout'
- targets: [registry]
  failures: [timeout, no_route, refused, eof]
  checks: [proxy.reachable, registry.release, config.mirrors, net.gateway]
  weight: likely
  stage: image
  explanation: The nodes cannot reach the registry. They need a route, a proxy or a mirror.
  sample: 'Get https://quay.io/v2/: dial tcp 203.0.113.9:443: i/o timeout'

# Ignition.
- targets: [mcs, api_int]
  failures: [no_such_host, servfail]
  checks: [dns.api_int, ovn.dns_records, dns.resolver]
  weight: likely
  stage: ignition
  sample: 'Unable to connect to the server: dial tcp: lookup api-int.lab.example.test: no such host'
- targets: [mcs]
  failures: [refused]
  checks: [lb.listener, cluster.mcs, dns.api_int]
  weight: likely
  stage: ignition
  explanation: Nothing listens on that port. A listener without a healthy backend would cause EOF instead.
  sample: 'GET error: Get "https://api-int.lab.example.test:22623/config/master": dial tcp 192.0.2.2:22623: connect: connection refused'
- targets: [mcs]
  failures: [no_route, timeout]
  checks: [lb.firewall, dns.api_int, lb.reachable, cluster.vip_owner]
  weight: likely
  stage: ignition
  sample: 'GET error: Get "https://api-int.lab.example.test:22623/config/master": dial tcp 192.0.2.2:22623: connect: no route to host'
- targets: [mcs]
  failures: [eof, stalled]
  checks: [lb.members, cluster.mcs, lb.selinux, net.mtu]
  weight: vague
  stage: ignition
  explanation: The listener exists, but reaches no machine config server. See the bootstrap node's journal.
  sample: 'GET error: Get "https://api-int.lab.example.test:22623/config/master": EOF'
- targets: [mcs]
  failures: [unknown_authority]
  checks: [assets.stale_dir, assets.ignition, lb.mode]
  weight: certain
  stage: ignition
  explanation: The node's Ignition file and the server come from different runs of the installer.
  sample: 'GET error: Get https://api-int.lab.example.test:22623/config/master: x509: certificate signed by unknown authority'
- targets: [mcs, api, api_int, ingress]
  failures: [not_tls]
  checks: [lb.mode, lb.members]
  weight: certain
  stage: ignition
  sample: 'Get "https://api.lab.example.test:6443/version": http: server gave HTTP response to HTTPS client'
- targets: [mcs, api, api_int]
  failures: [wrong_name]
  checks: [lb.members, dns.api, assets.stale_dir, lb.mode]
  weight: certain
  stage: api
  explanation: The connection reached the wrong server.
  sample: 'Get "https://api.lab.example.test:6443/version": x509: certificate is valid for api-int.lab.example.test, not api.lab.example.test'
- targets: [mcs]
  failures: [expired, out_of_date]
  checks: [time.skew, assets.cert_expiry]
  weight: certain
  stage: ignition
  explanation: That certificate is valid for ten years, so check the node's clock first.
  sample: 'GET error: Get https://api-int.lab.example.test:22623/config/worker: x509: certificate has expired or is not yet valid'
- targets: [boot_server]
  failures: [any]
  checks: [assets.ignition, boot.ignition, lb.firewall, dns.resolver]
  weight: likely
  stage: ignition
  sample: 'GET error: Get "http://192.0.2.2:8080/ignition/bootstrap.ign": dial tcp 192.0.2.2:8080: connect: connection refused'

# The API.
- targets: [api, api_int, local, etcd, kubelet, service, other]
  failures: [expired, out_of_date]
  checks: [assets.cert_expiry, time.skew, assets.stale_dir]
  weight: certain
  stage: ignition
  explanation: The certificates in the Ignition files are valid for 24 hours.
  sample: 'x509: certificate has expired or is not yet valid: current time 2021-06-03T09:14:51Z is after 2021-05-22T15:10:22Z'
- targets: [api]
  failures: [no_such_host, servfail]
  checks: [dns.api]
  weight: certain
  stage: api
  sample: 'Get https://api.lab.example.test:6443/version: dial tcp: lookup api.lab.example.test on 192.0.2.53:53: no such host'
- targets: [api, api_int]
  failures: [unknown_authority]
  checks: [cluster.api_cert, assets.stale_dir, lb.mode]
  weight: likely
  stage: ignition
  explanation: The API and its client come from different installer runs, or a load balancer or proxy terminates TLS.
  sample: 'Get "https://api.lab.example.test:6443/version": x509: certificate signed by unknown authority'
- targets: [api]
  failures: [refused, no_route, timeout]
  line: 'clusteroperator|to initialize'
  checks: [cluster.api_reachable, cluster.vip_owner, net.vip_free, dhcp.pool, net.vrrp]
  weight: likely
  stage: api
  explanation: If the API responds on a master, then another machine uses this address or a firewall blocks it.
  sample: 'Attempted to gather ClusterOperator status after installation failure: dial tcp 192.0.2.5:6443: connect: connection refused'
- targets: [api, api_int]
  failures: [refused]
  checks: [cluster.api_reachable, lb.listener, dns.api, cluster.vip_owner]
  weight: likely
  stage: api
  explanation: Nothing listens on that port. Without a load balancer, this is expected until the bootstrap node has started the API.
  sample: 'The connection to the server api.lab.example.test:6443 was refused - did you specify the right host or port?'
- targets: [api, api_int]
  failures: [no_route, timeout]
  checks: [cluster.api_reachable, lb.firewall, dns.api, cluster.vip_owner]
  weight: likely
  stage: api
  sample: 'Unable to connect to the server: dial tcp 192.0.2.5:6443: connect: no route to host'
- targets: [api, api_int]
  failures: [eof, stalled]
  checks: [lb.members, lb.backend_health, lb.selinux, net.mtu]
  weight: vague
  stage: api
  explanation: The listener exists, but reaches no API server. See the bootstrap node's journal.
  sample: 'Still waiting for the Kubernetes API: Get "https://api.lab.example.test:6443/version": EOF'

# The cluster.
- targets: [etcd, kubelet]
  failures: [no_such_host, servfail]
  checks: [dns.node, dns.ptr]
  weight: likely
  stage: bootstrap
  sample: 'Get "https://master-0.lab.example.test:10250/logs": dial tcp: lookup master-0.lab.example.test on 192.0.2.2:53: no such host'
- targets: [etcd, kubelet]
  failures: [wrong_name]
  checks: [dhcp.reservation, dns.ptr, dns.node]
  weight: likely
  stage: bootstrap
  explanation: The node's IP address or hostname does not match its certificate.
  sample: 'Get "https://192.0.2.11:10250/logs": x509: certificate is valid for 192.0.2.12, not 192.0.2.11'
- targets: [etcd, kubelet]
  failures: [no_route]
  checks: [dns.node, dhcp.reservation, openstack.security_groups]
  weight: vague
  stage: bootstrap
  explanation: The node is not up at that address, or a firewall blocks traffic between the nodes.
  sample: 'dial tcp 192.0.2.12:2379: connect: no route to host'
- targets: [kubelet]
  failures: [tls_alert]
  checks: [cluster.csr]
  weight: likely
  stage: install
  sample: 'Get "https://192.0.2.21:10250/containerLogs/a/b": remote error: tls: internal error'
- targets: [ingress]
  failures: [no_such_host, servfail]
  checks: [dns.apps]
  weight: certain
  transient: true
  stage: install
  sample: 'dial tcp: lookup oauth-openshift.apps.lab.example.test on 172.30.0.10:53: no such host'
- targets: [ingress]
  failures: [refused, no_route, timeout]
  checks: [lb.reachable, lb.listener, dns.apps, lb.members, cluster.machines]
  weight: vague
  stage: install
  explanation: This also occurs while no router pod runs, for example if no worker has joined.
  sample: 'Get "https://oauth-openshift.apps.lab.example.test/healthz": dial tcp 192.0.2.6:443: connect: connection refused'
- targets: [ingress]
  failures: [eof, stalled]
  checks: [lb.members, cluster.csr, cluster.machines, net.mtu]
  weight: vague
  stage: install
  explanation: The listener exists, but its backend pool has no router node, or no router pod runs.
  sample: 'Get "https://oauth-openshift.apps.lab.example.test/healthz": EOF'
- targets: [ingress]
  failures: [wrong_name]
  checks: [lb.members, dns.apps, lb.mode]
  weight: likely
  stage: install
  explanation: The connection reached a server other than the cluster's router.
  sample: 'Get "https://oauth-openshift.apps.lab.example.test/healthz": x509: certificate is valid for api.lab.example.test, not oauth'
- targets: [ingress]
  failures: [unknown_authority]
  checks: [lb.mode, dns.apps, proxy.no_proxy]
  weight: likely
  stage: install
  explanation: A server other than the cluster's router terminates TLS.
  sample: 'Get "https://oauth-openshift.apps.lab.example.test/healthz": x509: certificate signed by unknown authority'
- targets: [service6]
  failures: [timeout, no_route, unreachable]
  checks: [config.dual_stack, cluster.endpoints]
  weight: likely
  stage: bootstrap
  explanation: The service is IPv6, and its endpoints may be IPv4.
  sample: 'Get "https://[fd02::1]:443/api": dial tcp [fd02::1]:443: i/o timeout'
- targets: [service]
  failures: [timeout, no_route, stalled]
  checks: [net.mtu, config.cidr_overlap, cluster.endpoints, openstack.security_groups]
  weight: vague
  stage: bootstrap
  explanation: The network between the nodes does not carry the pods' traffic.
  sample: 'Get "https://172.30.0.1:443/api": dial tcp 172.30.0.1:443: i/o timeout'
- targets: [ssh]
  failures: [no_route, timeout]
  checks: [dhcp.reservation, dhcp.offer, net.gateway]
  weight: vague
  stage: image
  explanation: The machine is not up at that address.
  sample: 'failed to create SSH client: dial tcp 192.0.2.10:22: connect: no route to host'
- targets: [named, ovirt]
  failures: [no_such_host, servfail]
  checks: [dns.node, dns.resolver, registry.dns]
  weight: vague
  stage: bootstrap
  sample: 'dial tcp: lookup bootstrap.lab.example.test on 192.0.2.2:53: no such host'
- targets: [other]
  failures: [unknown_authority]
  checks: [cluster.api_cert, assets.stale_dir, registry.tls]
  weight: vague
  stage: api
  sample: 'Unable to authenticate the request: x509: certificate signed by unknown authority'
