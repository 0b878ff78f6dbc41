---
# Errors other than failed connections. The first matching entry wins.
#   phrases:      whole words in lower case, without significant numbers. The line must contain one phrase.
#   also, unless: regular expressions that the line must, and must not, match in addition.
#   checks, weight, transient, stage, explanation and sample are as in connections.yml.

# vSphere and oVirt.
- phrases: [incorrect user name or password, invalidlogin, notauthenticated]
  unless: 'keep.?alive|existing session'
  checks: [vsphere.login]
  weight: certain
  stage: infrastructure
  explanation: vCenter rejected the credentials.
  sample: 'ServerFaultCode: Cannot complete login due to an incorrect user name or password.'
- phrases: [nopermission, permission to perform this operation was denied, privileges missing, missing privileges]
  checks: [vsphere.privileges]
  weight: certain
  stage: infrastructure
  explanation: The vCenter account lacks a privilege.
  sample: 'ServerFaultCode: NoPermission: RESOURCE (vm-996:2000), ACTION (queryAssociatedProfile)'
- phrases: [multiple vms found, enableuuid, hardware version]
  also: 'vms found|false|not set|is not|missing|below|at least'
  unless: 'enableuuid\W+true'
  checks: [vsphere.vms]
  weight: certain
  stage: install
  explanation: The cluster cannot map a node to one VM, or the VM's settings are unsupported.
  sample: 'failed to find node master-0: Multiple VMs found'
- phrases: [no vm found]
  unless: '\bi\d{4} \d\d:'
  checks: [vsphere.vms]
  weight: likely
  stage: install
  explanation: The cluster does not find a node's VM.
  sample: 'failed to find node master-0: No VM found'
- phrases: [insufficient disk space on datastore, insufficient resources, no active hosts, no host is compatible, insufficient capacity,
            find available host system]
  checks: [vsphere.capacity, vsphere.objects]
  weight: certain
  stage: infrastructure
  explanation: vSphere has insufficient capacity for the machines.
  sample: "Error: Insufficient disk space on datastore 'ds1'."
- phrases: [not found, resolves to multiple, could not find, unable to find, already exists]
  also: >-
    (datacenter|datastore|cluster|network|folder|resource ?pool|host|template) \\*'[^']*' (not found|(does )?resolves)|path
    '[^']*' resolves|find (vsphere|network provided)|the name '[^']*' already
  checks: [vsphere.objects]
  weight: certain
  stage: infrastructure
  explanation: An object that install-config names is missing or ambiguous in vCenter, or is left from an earlier attempt.
  sample: "failed to fetch Cluster: datastore '/dc/datastore/ds9' not found"
- phrases: [did not find any, could not find any networks, could not find datastore, unable to find datacenter, unable to find template]
  also: 'any (clusters|datacenters|datastores|networks)|find (datastore|datacenter|template)'
  checks: [vsphere.objects, vsphere.privileges]
  weight: certain
  stage: config
  explanation: A required vCenter object does not exist or is not visible to this account.
  sample: 'failed to generate asset "Platform": did not find any datacenters'
- phrases: [unable to create tag, unable to attach tag, unable to create folder]
  also: '403|forbidden|unauthorized'
  checks: [vsphere.privileges]
  weight: certain
  stage: infrastructure
  explanation: The vCenter account may not create tags or folders.
  sample: 'failed during pre-provisioning: unable to create tag category: 403 Forbidden'
- phrases: [failing to retrieve config product version]
  checks: [vsphere.esxi, vsphere.version]
  weight: certain
  stage: infrastructure
  explanation: An ESXi host is disconnected from vCenter.
  sample: 'vCenter is failing to retrieve config product version information for the ESXi host: host1'
- phrases: [timeout waiting for an available ip address]
  checks: [dhcp.offer, dhcp.pool, vsphere.objects]
  weight: likely
  stage: infrastructure
  explanation: A new VM never got an address.
  sample: 'Error: timeout waiting for an available IP address'
- phrases: [machines were not provisioned within]
  checks: [dhcp.offer, dhcp.pool, vsphere.capacity, openstack.quota]
  weight: hint
  stage: infrastructure
  explanation: The masters were not created, or never got an address.
  sample: 'control-plane machines were not provisioned within 15m0s: context deadline exceeded'
- phrases: [openshift-region, openshift-zone]
  also: 'must|not found|missing|not attached'
  unless: 'level=(debug|info)'
  checks: [vsphere.tags]
  weight: likely
  stage: infrastructure
  explanation: The region or zone tags are missing in vCenter.
  sample: 'Internal error: tag categories openshift-zone and openshift-region must be created'
- phrases: [vsphere storage driver requires, minimum of vsphere]
  checks: [vsphere.version]
  weight: certain
  stage: infrastructure
  explanation: vCenter or an ESXi host is too old.
  sample: 'Required value: The vSphere storage driver requires a minimum of vSphere 7 Update 2.'
- phrases: [failed to find provided vsphere objects, invalid operation for device, vsphere, vsphereprivate]
  also: '(error|fatal)\b.*(failed to find|error (fetching|finding)|cannot (find|locate)|invalid operation)'
  checks: [vsphere.objects, vsphere.privileges]
  weight: vague
  stage: infrastructure
  explanation: A vCenter object named in install-config does not exist or is not visible to this account.
  sample: 'Error: failed to find provided vSphere objects: failed to find a host in the cluster'
- phrases: [cloudprovider.kubernetes.io/uninitialized]
  also: 'had (untolerated )?taint'
  checks: [vsphere.vms, vsphere.login, vsphere.dns, openstack.auth]
  weight: vague
  stage: bootstrap
  explanation: The cloud controller has not found the nodes on the platform.
  sample: '0/3 nodes are available: 3 node(s) had untolerated taint {node.cloudprovider.kubernetes.io/uninitialized: true}'
- phrases: [failed to parse ca certificate, ovirt_ca_bundle, ovirt_cafile]
  also: 'fail|error'
  checks: [ovirt.ca]
  weight: certain
  stage: infrastructure
  explanation: The CA in ovirt-config.yaml is not the engine's.
  sample: 'failed getting VM from oVirt: Failed to parse CA Certificate in file'

# OpenStack.
- phrases: [please provide options to select from]
  checks: [openstack.flavors, openstack.networks, openstack.floating_ips]
  weight: certain
  stage: config
  explanation: The cloud returned no flavors, networks or floating IPs to select from.
  sample: 'failed to generate asset "Platform": please provide options to select from'
- phrases: [quota exceeded, overquota, missingquota, exceeds allowed, limitexceeded, maximum number of]
  also: 'quota exceeded|(over|missing)quota|limitexceeded|exceeds allowed|number of (ports|volumes|instances)'
  unless: 'etcd|database|disk quota|resourcequota'
  checks: [openstack.quota]
  weight: certain
  stage: infrastructure
  explanation: The project's quota does not cover the install.
  sample: 'Quota exceeded for cores: Requested 4, but already used 20 of 20 cores'
- phrases: [no valid host was found]
  checks: [openstack.flavors, openstack.quota]
  weight: certain
  stage: infrastructure
  explanation: No compute host has capacity for that flavor.
  sample: 'Error waiting for instance to become ready: No valid host was found.'
- phrases: [flavor, flavors, computeflavor]
  also: 'minimum|unable to find|not found|no \w* ?flavor|too small|unsupported value|could not|no results|must be provided'
  checks: [openstack.flavors]
  weight: certain
  stage: config
  explanation: A flavor is missing or too small.
  sample: 'Invalid value: "m1.small": Flavor did not meet the following minimum requirements'
- phrases: [clouds.yaml, request you have made requires authentication, authentication failed, to authenticate, missing input for argument]
  also: 'clouds\.yaml|requires auth|openstack|(service|provider|compute|network) client|asset \W*(platform|openstack)|domainname|auth_?url'
  unless: 'level=(debug|info)|^\W*(debug|info) |\bi\d{4} \d\d:'
  checks: [openstack.auth]
  weight: certain
  stage: config
  explanation: The OpenStack credentials are missing or were rejected.
  sample: 'failed to generate asset "Platform": no clouds.yaml file found'
- phrases: [token is not scoped to a project, check the cacert section]
  checks: [openstack.auth]
  weight: certain
  stage: config
  explanation: clouds.yaml specifies no project, or its cacert file cannot be read.
  sample: 'failed to get keystone project ID: token is not scoped to a project'
- phrases: [exist in this cloud]
  also: 'security group either'
  checks: [openstack.security_groups]
  weight: certain
  stage: config
  explanation: A security group is missing.
  sample: 'Security group either does not exist in this cloud, or is not available'
- phrases: [exist in this cloud, could not find an available]
  also: '(zone|volume type) either|availability zone|volume type'
  checks: [openstack.services, openstack.flavors]
  weight: certain
  stage: config
  explanation: A zone or a volume type is missing.
  sample: 'Zone either does not exist in this cloud, or is not available'
- phrases: [exist in this cloud, network should have an mtu, network must contain subnets, cidr does not match machinenetwork]
  checks: [openstack.networks]
  weight: certain
  stage: config
  explanation: A network is missing, or does not match install-config.
  sample: 'Network either does not exist in this cloud, or is not available'
- phrases: [machinenetwork allocation pool]
  checks: [openstack.vip_ports]
  weight: certain
  stage: config
  explanation: A VIP is inside the subnet's allocation pool.
  sample: 'platform.openstack.apiVIPs: Invalid value: "192.0.2.5": apiVIP can not fall in a MachineNetwork allocation pool'
- phrases: [limit for nova user data]
  checks: [config.trust_bundle]
  weight: certain
  stage: infrastructure
  explanation: The CA bundle is too large for a server's user data.
  sample: 'rendered bootstrap ignition shim exceeds the 64KB limit for nova user data'
- phrases: [from the metadata service]
  also: 'can not obtain'
  checks: [openstack.services, openstack.networks]
  weight: likely
  stage: ignition
  explanation: A node does not reach the metadata service.
  sample: 'openstack-kubelet-nodename[900]: Can not obtain hostname from the metadata service.'
- phrases: [no suitable endpoint, standard-attr-tag, swiftoperator, objectstorage]
  also: 'suitable|missing|required|error|forbidden'
  checks: [openstack.services]
  weight: certain
  stage: infrastructure
  explanation: The cloud lacks a service, or the user may not use it.
  sample: 'failed to create a volume client: No suitable endpoint could be found in the service catalog.'
- phrases: [floating ip, floatingip, apifloatingip, ingressfloatingip, lbfloatingip]
  also: 'not found|in use|invalid value|could not|already|error|no unassigned|cannot set'
  unless: 'level=debug|^debug|\bi\d{4} \d\d:'
  checks: [openstack.floating_ips]
  weight: certain
  stage: infrastructure
  explanation: A floating IP is missing or in use.
  sample: 'platform.openstack.apiFloatingIP: Invalid value: "203.0.113.5": Floating IP already in use'
- phrases: [ipaddressalreadyallocated, already allocated in subnet, ipaddressinuse]
  checks: [openstack.vip_ports]
  weight: certain
  stage: infrastructure
  explanation: A Neutron port already uses a VIP address.
  sample: 'IP address 192.0.2.5 already allocated in subnet 5c1d'
- phrases: [externalnetwork, machinessubnet, external network, overlaps with another subnet, openstack_networking_network]
  also: 'not found|invalid|unsupported|more than one|no results|overlaps|not reachable'
  checks: [openstack.networks]
  weight: certain
  stage: infrastructure
  explanation: A network or subnet is missing, ambiguous or overlapping.
  sample: 'platform.openstack.externalNetwork: Not found: "public"'

# install-config, by the field that the installer names.
- phrases: [first occurrence of unknown field]
  checks: [config.unknown_key]
  weight: hint
  stage: config
  explanation: The installer ignored an unknown key.
  sample: 'WARNING failed to parse first occurrence of unknown field: failed to unmarshal install-config.yaml: unknown field "foo"'
- phrases: [unknown field]
  also: 'install.?config|unmarshal'
  unless: 'warn'
  checks: [config.unknown_key]
  weight: certain
  stage: config
  explanation: install-config has a key that this installer does not know.
  sample: 'FATAL failed to unmarshal install-config.yaml: json: unknown field "baseDomian"'
- phrases: [error converting yaml, cannot unmarshal, failed to unmarshal]
  also: 'install.?config|agent.?config'
  unless: 'pullsecret: invalid'
  checks: [config.syntax]
  weight: certain
  stage: config
  explanation: The config is not valid YAML, or a value has the wrong type.
  sample: 'failed to unmarshal install-config.yaml: error converting YAML to JSON: yaml: line 31: could not find expected key'
- phrases: &refused [invalid value, required value, unsupported value, forbidden, duplicate value, not found]
  also: 'pullsecret: (invalid|required)'
  checks: [config.pull_secret]
  <<: &field {weight: certain, stage: config, explanation: The installer rejected a field of its configuration.}
  sample: 'invalid "install-config.yaml" file: pullSecret: Invalid value: "x": auths required'
- phrases: *refused
  also: 'sshkey: (invalid|required)'
  checks: [config.ssh_key]
  <<: *field
  sample: 'invalid "install-config.yaml" file: sshKey: Invalid value: "x": ssh: no key found'
- phrases: *refused
  also: 'additionaltrustbundle: invalid'
  checks: [config.trust_bundle]
  <<: *field
  sample: 'additionalTrustBundle: Invalid value: "x": invalid block'
- phrases: *refused
  also: '(metadata\.name|basedomain): (invalid|required).*'
  unless: 'is invalid: '
  checks: [config.name]
  <<: *field
  sample: 'invalid "install-config.yaml" file: metadata.name: Invalid value: "Lab": must be lower case'
- phrases: *refused
  also: 'networking\.networktype: '
  checks: [config.network_type]
  <<: *field
  sample: 'networking.networkType: Invalid value: "OpenShiftSDN": not supported'
- phrases: *refused
  also: '(networking\S*|vips?): \w+ value: .*(dual.stack|ipv6|ip famil)'
  checks: [config.dual_stack]
  <<: *field
  sample: 'networking.serviceNetwork: Invalid value: "172.30.0.0/16": dual-stack IPv4/IPv6 requires an IPv6 network in this list'
- phrases: *refused
  also: 'platform\.\w+\.\w+vips?\S*: '
  checks: [config.vips, config.machine_network]
  <<: *field
  sample: 'platform.baremetal.apiVIPs: Invalid value: "192.0.2.5": IP expected to be in one of the machine networks: 10.0.0.0/16'
- phrases: *refused
  also: '(networking|platform)\.\S+: invalid value: .*overlap'
  checks: [config.cidr_overlap]
  <<: *field
  sample: 'networking.serviceNetwork[0]: Invalid value: "10.0.0.0/16": service network must not overlap with any of the machine networks'
- phrases: *refused
  also: 'networking\.(cluster|service|machine)\w+\S*: '
  checks: [config.cidr]
  <<: *field
  sample: 'networking.clusterNetwork[0].hostPrefix: Invalid value: 23: cluster network host subnetwork prefix must not be larger size than CIDR'
- phrases: *refused
  also: '\b(no|https?)proxy\S*: (invalid|unsupported)|[ \[]proxy: required'
  checks: [config.proxy]
  <<: *field
  sample: 'proxy.noProxy: Invalid value: "a, b": noProxy must not have spaces'
- phrases: *refused
  also: 'image(content|digest)sources\S*: '
  checks: [config.mirrors]
  <<: *field
  sample: 'imageDigestSources[0].source: Invalid value: "https://quay.io": must be repository--not reference'
- phrases: *refused
  also: '(controlplane|compute\S*)\.replicas: '
  checks: [config.replicas]
  <<: *field
  sample: 'controlPlane.replicas: Invalid value: 0: number of control plane replicas must be positive'
- phrases: [invalid nmstateconfig, failed to validate network yaml, nmstatectl]
  also: 'invalid|failed'
  checks: [config.host_network, config.host_route, config.agent]
  <<: *field
  sample: 'failed to validate network yaml for host 0, failed to execute ''nmstatectl gc'', error: InvalidArgument'
- phrases: *refused
  also: 'rootdevicehints\S*: '
  checks: [config.root_device]
  <<: *field
  sample: 'Hosts[0].rootDeviceHints.deviceName: Invalid value: "sda": Device Name of root device hint must be path in /dev/'
- phrases: *refused
  also: 'hosts\S*\.(bmc|bootmacaddress|bootmode)\S*: '
  checks: [config.bmc]
  <<: *field
  sample: 'platform.baremetal.hosts[1].BMC.Address: Duplicate value: "ipmi://192.0.2.9"'
- phrases: *refused
  also: '(capabilities|capabilityset)\S*: |requires \w+ capability'
  checks: [config.capabilities]
  <<: *field
  sample: 'capabilities.baselineCapabilitySet: Unsupported value: "v3": supported values: "None"'
- phrases: [cannot set imagecontentsources]
  checks: [config.mirrors]
  <<: *field
  sample: 'invalid install-config.yaml, cannot set imageContentSources and imageDigestSources at the same time'
- phrases: [matching the releaseimage]
  checks: [config.mirrors, registry.release]
  weight: likely
  transient: true
  stage: image
  explanation: No entry of the mirror list covers the release image.
  sample: 'WARNING The imageDigestSources configuration should have at least one source field matching the releaseImage value quay.io/a'
- phrases: [rendezvousip, invalid rendezvous ip, invalid agent config]
  also: 'invalid|missing|failed|must'
  checks: [config.agent]
  <<: *field
  sample: 'invalid Agent Config configuration: rendezvousIP: Invalid value: "x": not a valid IP'
- phrases: *refused
  also: 'install.?config.*platform\.vsphere\.\S*(datacenter|datastore|cluster|network|folder|pool)'
  checks: [vsphere.objects, config.syntax]
  <<: *field
  sample: 'invalid "install-config.yaml" file: platform.vsphere.failureDomains.topology.datastore: Invalid value: "ds": full path must be provided'
- phrases: *refused
  also: 'invalid \W*install-config|invalid install.config'
  # The installer also reports connection errors with this prefix.
  unless: 'lookup \S+( on \S+)?: |dial tcp|x509: '
  checks: [config.syntax, config.deprecated]
  <<: *field
  sample: 'invalid "install-config.yaml" file: apiVersion: Required value: install-config version required'
- phrases: [invalid cidr address, invalid network address]
  checks: [config.cidr]
  <<: *field
  sample: 'invalid CIDR address: 192.0.2.0'

- phrases: [must be of type hostname]
  also: 'componentroutes'
  checks: [config.name]
  weight: certain
  stage: config
  explanation: The cluster domain fails hostname validation, for example because its last label contains a digit.
  sample: 'status.componentRoutes.currentHostnames in body must be of type hostname: "oauth-openshift.apps.lab.room12"'

# The servers and their BMCs.
- phrases: [unknown bmc type, bmc driver, failed to parse bmc address]
  also: 'unknown bmc|requires a|does not support secure|failed to parse'
  checks: [config.bmc]
  weight: certain
  stage: config
  explanation: A BMC address is incompatible with the host's other settings.
  sample: 'BMC driver ipmi requires a provisioning network'
- phrases: [redfish connection failed, redfish exception occurred, ipmi call failed]
  also: 'certificate.verify.failed'
  checks: [bmc.tls]
  <<: &bmc {weight: certain, stage: infrastructure}
  explanation: A BMC's certificate does not verify.
  sample: 'Redfish connection failed for node 5c1d: [SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed'
- phrases: [redfish, bmc]
  also: '(returned code|status code:?) 40[13]|unable to authenticate|invalid credentials'
  unless: 'level=debug| debug '
  checks: [bmc.login]
  <<: *bmc
  explanation: A BMC rejected its credentials.
  sample: 'Redfish exception occurred. Error: HTTP GET https://192.0.2.9/redfish/v1/Systems/1 returned code 401.'
- phrases: [redfish exception occurred]
  also: 'resource \S*/systems/\S* not found'
  checks: [bmc.system]
  <<: *bmc
  explanation: The path of a BMC address matches no Redfish system.
  sample: 'Redfish exception occurred. Error: Resource https://192.0.2.9/redfish/v1/Systems/7 not found'
- phrases: [no suitable virtual media device]
  checks: [bmc.virtual_media]
  <<: *bmc
  explanation: A BMC has no virtual CD.
  sample: 'Failed to inspect hardware. Reason: unable to start inspection: No suitable virtual media device found'
- phrases: [redfish connection failed, ipmi call failed]
  checks: [bmc.reachable, bmc.login]
  weight: likely
  stage: infrastructure
  explanation: A BMC does not respond. With IPMI, wrong credentials cause the same error.
  sample: 'Failed to get power state for node 5c1d. Error: IPMI call failed: power status.'
- phrases: [conflicts with existing node, port belongs to another node]
  checks: [config.bmc, bmc.boot_mac]
  <<: *bmc
  explanation: Two hosts have the same boot MAC address.
  sample: 'MAC address 52:54:00:00:00:11 conflicts with existing node master-1'
- phrases: [timeout reached while inspecting, timeout reached while waiting for callback]
  checks: [bmc.boot_mac, dhcp.offer, bmc.virtual_media, config.host_network]
  weight: vague
  stage: infrastructure
  explanation: A server was powered on, but its agent never contacted Ironic.
  sample: 'Inspection error: timeout reached while inspecting the node'
- phrases: [no suitable device was found, no eligible disks were found]
  checks: [bmc.hardware, config.root_device]
  <<: *bmc
  explanation: No disk is large enough and matches rootDeviceHints.
  sample: 'Host master-0 validation: No eligible disks were found, please check specific disks to see why'

# From the firmware to coreos-installer.
- phrases: [pxe-e32, pxe-e11, pxe-e18, tftp open timeout]
  also: 'time'
  checks: [boot.loader, boot.offer]
  weight: likely
  stage: infrastructure
  explanation: The firmware gets no response from the TFTP server.
  sample: 'PXE-E32: TFTP open timeout'
- phrases: [pxe-t01, pxe-e3b, pxe-e23, nbp is too big, failed to load ldlinux]
  checks: [boot.loader, boot.offer]
  weight: likely
  stage: infrastructure
  explanation: The boot loader or one of its modules is missing, or is built for another firmware type.
  sample: 'PXE-T01: File not found'
- phrases: [unable to locate configuration file, no default or ui configuration directive]
  checks: [boot.menu]
  weight: likely
  stage: infrastructure
  explanation: PXELINUX finds no menu for this machine.
  sample: 'Unable to locate configuration file'
- phrases: [you need to load the kernel first, could not find kernel image, 'failed: no such file or directory', ipxe.org]
  also: 'load the kernel|kernel image|^\W*loading \S+ ?\.*\s*failed|(no such file|permission denied|exec format)\D*\(https?://ipxe'
  unless: 'autoexec'
  checks: [boot.files, boot.menu]
  weight: likely
  stage: infrastructure
  explanation: The boot loader cannot download a file referenced by its menu.
  sample: 'error: you need to load the kernel first.'
- phrases: [query the server for the rootfs, 'verify, and unpack image', unsupported scheme for image]
  checks: [boot.files, boot.arguments]
  weight: certain
  stage: infrastructure
  explanation: The rootfs image is not served, or comes from a different build than the initramfs.
  sample: "coreos-livepxe-rootfs[800]: Couldn't query the server for the rootfs specified by:"
- phrases: [no install device specified, refusing to fetch ignition config over http, no rootfs image found]
  checks: [boot.arguments]
  weight: certain
  stage: infrastructure
  explanation: A required kernel argument is missing.
  sample: 'coreos-installer-service[900]: No install device specified.'
- phrases: [getting metadata for, getting sector size of, is not a block device]
  also: '(error: |installer.*)(getting (metadata for|sector size of) /dev/|/dev/\S+ is not a block)'
  checks: [boot.arguments, config.root_device]
  weight: certain
  stage: infrastructure
  explanation: The machine has no disk of that name.
  sample: 'coreos-installer-service[900]: Error: getting sector size of /dev/sda'
- phrases: [downloading source ignition config, parsing specified ignition config, failed to validate ignition configuration digest]
  also: 'error'
  checks: [boot.ignition, assets.ignition]
  weight: certain
  stage: infrastructure
  explanation: coreos-installer cannot fetch or use the Ignition config.
  sample: 'Error: downloading source Ignition config http://192.0.2.2:8080/master.ign'
- phrases: [expected single docker ref]
  checks: [assets.release, boot.files]
  weight: certain
  stage: image
  explanation: The boot image does not match the release. 'openshift-install coreos print-stream-json' lists the correct one.
  sample: 'node-image-pull.sh[3265]: Expected single docker ref, found:'
- phrases: [does not match host arch, check release image architecture, base iso version mismatch, too many revisions, exec format error]
  checks: [assets.release, boot.files]
  weight: certain
  stage: image
  explanation: The release, the boot image and the machine differ in version or architecture.
  sample: 'release-image-download.sh[811]: ERROR: release image arch arm64 does not match host arch amd64'

# The install directory.
- phrases: [is missing in, error parsing, error decoding, unable to decode, parsing ignition config, failed to load manifests]
  also: >-
    object .kind. is missing|parsing ignition config (spec \S+ )?failed|(bootkube|mc[co]\[bootstrap).*(parsing|decod\w+|load
    manifests)\b.*\.ya?ml
  checks: [assets.manifests]
  weight: certain
  stage: ignition
  explanation: A manifest in the install directory cannot be read.
  sample: 'bootkube.sh[1500]: error running MCC[BOOTSTRAP]: error parsing 99-chrony.yaml: Object ''Kind'' is missing in ''{}'''
- phrases: [bootstrap generated mc]
  also: 'not match'
  checks: [assets.manifests, assets.ignition, assets.stale_dir]
  weight: certain
  stage: install
  explanation: The masters booted with a different MachineConfig than the cluster rendered, usually because a manifest was edited.
  sample: 'bootstrap generated MC a and in-cluster generated MC b for this node do not match.'
- phrases: [failed to use the provided keys for authentication, 'ssh: unable to authenticate']
  checks: [config.ssh_key]
  weight: hint
  stage: install
  explanation: The machine rejected the SSH key, so its logs were not gathered. This does not cause an install to fail.
  sample: 'failed to create SSH client: ssh: handshake failed: ssh: unable to authenticate, attempted methods [none publickey]'
- phrases: [there may already be a running cluster, terraform.tfstate]
  also: 'already'
  checks: [assets.stale_dir]
  weight: certain
  stage: config
  explanation: The install directory contains files from an earlier attempt.
  sample: '"terraform.tfstate" already exists.  There may already be a running cluster'
- phrases: [because its dependencies are dirty]
  checks: [assets.stale_dir]
  weight: hint
  stage: install
  explanation: The installer discarded files, which happens when an install directory is reused. This can be harmless.
  sample: Discarding the Openshift Manifests that was provided in the target directory because its dependencies are dirty
- phrases: [ignition-config certificate, certificates have expired]
  also: 'expired'
  checks: [assets.cert_expiry]
  weight: certain
  stage: ignition
  explanation: The certificates in the Ignition files have expired.
  sample: 'WARNING Bootstrap Ignition-Config Certificate aggregator-ca.crt expired at 2024-01-02T00:00:00Z.'
- phrases: [unsupported config version, config is not valid, unused key httpheaders, hash verification failed, not a config, failed to parse config]
  unless: 'haproxy|chrony|kubelet|parse config(uration| file|map)'
  checks: [assets.ignition]
  weight: certain
  stage: ignition
  explanation: The boot image cannot use the Ignition file. Their versions may differ.
  sample: 'ignition[700]: failed to fetch config: unsupported config version'
- phrases: [error at, failed to fetch config, ignition failed, failed to acquire config]
  also: 'ignition'
  # Every boot tries without the network first.
  unless: 'context|timeout|dial |x509|lookup|requires networking'
  checks: [assets.ignition]
  weight: likely
  stage: ignition
  explanation: Ignition cannot use its config.
  sample: 'ignition[797]: error at line 1, column 305973'
- phrases: [establish connectivity with the server specified]
  checks: [assets.ignition, boot.files, lb.firewall, dhcp.options]
  weight: likely
  stage: ignition
  explanation: The node cannot fetch its root file system.
  sample: 'coreos-livepxe-rootfs[800]: Couldn''t establish connectivity with the server specified by:'
- phrases: [rendered-master]
  also: 'rendered-master-\w+\W+ not found'
  checks: [assets.ignition, assets.stale_dir]
  weight: vague
  stage: install
  explanation: The masters booted with a different MachineConfig than the cluster rendered.
  sample: 'machineconfig.machineconfiguration.openshift.io "rendered-master-5c1d" not found'
- phrases: [attempt]
  also: ':22623\S* attempt #\d\d'
  checks: [cluster.mcs, lb.listener, dns.api_int, lb.members]
  weight: vague
  stage: ignition
  explanation: A node keeps retrying the download of its Ignition config.
  sample: 'ignition[700]: GET https://api-int.lab.example.test:22623/config/master: attempt #97'
- phrases: ['get result: not found', 'get result: forbidden', requested url returned error, http status client error]
  also: 'ignition|\.ign|rootfs|coreos|get result'
  unless: 'metadata|169\.254'
  checks: [assets.ignition, boot.ignition, proxy.no_proxy]
  weight: likely
  stage: ignition
  explanation: The HTTP server does not serve a boot file. Check the file's path and permissions.
  sample: 'ignition[700]: GET result: Forbidden'
- phrases: ['get result: internal server error', refusing to serve bootstrap configuration]
  checks: [lb.bootstrap_removed, cluster.mcs]
  weight: vague
  transient: true
  stage: ignition
  explanation: >-
    The bootstrap node serves Ignition configs only to masters. Workers wait until the control plane is up and
    bootstrap is removed from the pool.
  sample: 'ignition[700]: GET result: Internal Server Error'

# The release.
- phrases: [unauthorized, authentication required, invalid username/password, access to the resource is denied]
  # The Kubernetes API says a bare "Unauthorized", about manifests and registries too.
  also: >-
    (reading|fetching) manifest|read image|manifests/sha|pull|docker://|quay\.io|resource is (not authorized|denied)|auth
    token|blob|(unauthorized: \w|authentication required|username/password).*registry|registry.*(unauthorized: \w|authentication
    required|username/password|\b401\b)|manifest.*unauthorized: \w
  unless: 'registry\.(redhat\.io|connect)|image-registry|imageregistry|proxy authentication'
  checks: [config.pull_secret, registry.auth]
  weight: certain
  stage: image
  explanation: The registry rejected the pull secret. OKD's placeholder secret does not work for OCP.
  sample: 'unauthorized: access to the requested resource is not authorized'
- phrases: [manifest unknown, name unknown, repository not found, was deleted or has expired, blob unknown]
  unless: 'registry\.(redhat\.io|connect)'
  checks: [registry.release, registry.payload, config.mirrors]
  weight: certain
  stage: image
  explanation: The release is not at that path in the registry.
  sample: 'reading manifest 4.16.5-x86_64 in mirror.corp.test:5000/openshift/release-images: manifest unknown'
- phrases: [illegal base64 data, error getting username and password, unmarshaling json]
  also: 'auth|secret|config\.json|username|credentials|(bootkube|release-image)\S*: \* illegal'
  checks: [config.pull_secret]
  weight: certain
  stage: image
  explanation: The pull secret cannot be read.
  sample: 'error getting username and password: illegal base64 data at input byte 4'
- phrases: [invalid status code from registry, toomanyrequests, unexpected http status]
  unless: 'registry\.(redhat\.io|connect)'
  checks: [registry.release, proxy.reachable]
  weight: likely
  stage: image
  explanation: The registry, or a proxy in front of it, returns an HTTP error.
  sample: 'pinging container registry mirror.corp.test: invalid status code from registry 503 (Service Unavailable)'
- phrases: [pull failed. retrying, failed to fetch container images, unable to pull, failed to download the release image,
            check registry configuration]
  unless: 'registry\.(redhat\.io|connect)'
  checks: [registry.release, registry.dns, registry.auth, proxy.reachable]
  weight: vague
  stage: image
  explanation: The release cannot be pulled.
  sample: 'release-image-download.sh[811]: Pull failed. Retrying quay.io/openshift/okd@sha256:5c1d...'
- phrases: ['remote error: tls: bad certificate', 'remote error: tls: unknown certificate authority']
  also: '^\d{4}/\S+ \S+ http: tls handshake error'
  checks: [registry.tls, config.trust_bundle, assets.stale_dir]
  weight: vague
  stage: install
  explanation: A client does not trust this server.
  sample: '2024/06/08 21:50:15 http: TLS handshake error from 192.0.2.10:45220: remote error: tls: bad certificate'

# The nodes and their network.
- phrases: [received an invalid passwd, vrid, mismatching vrrp, ip address associated with]
  also: 'invalid|mismatch|not present|match'
  checks: [net.vrrp]
  weight: certain
  stage: api
  explanation: Another VRRP router on the L2 segment uses the same virtual router ID.
  sample: '(lab_API): received an invalid passwd!'
- phrases: [is already in use in cidr, duplicate address detected, already in use in the network]
  checks: [net.vip_free, net.node_ip_free]
  weight: likely
  stage: infrastructure
  explanation: Another machine has that address.
  sample: 'api vips <192.0.2.5> is already in use in cidr 192.0.2.0/24'
- phrases: [no interface nor address found, failed to find an interface, belong to machine network, belong to any machine network, no suitable ip,
            failed to find suitable node ip]
  unless: 'host belongs'
  checks: [config.machine_network, config.vips]
  weight: likely
  stage: infrastructure
  explanation: The node has no address in the network of the VIPs or in the machine network.
  sample: 'Error: No interface nor address found for the given VIPs'
- phrases: [localhost.localdomain, localhost]
  also: >-
    nodes? \\*"localhost|node=\\*"localhost|host ?name \S*localhost\S* is forbidden|^localhost\S* +(not)?ready|system:node:localhost
  checks: [dns.ptr, dhcp.reservation]
  weight: likely
  stage: ignition
  explanation: A node's hostname is localhost, because neither DHCP nor a PTR record provides one.
  sample: 'kubelet.go:2183] node "localhost.localdomain" not found'
- phrases: [non-localhost hostname]
  also: 'fail|timed out'
  checks: [dns.ptr, dhcp.reservation]
  weight: likely
  stage: ignition
  explanation: The node timed out waiting for a hostname.
  sample: 'systemd[1]: Failed to start Wait for a non-localhost hostname.'
- phrases: [resolve the domain name, resolve domain name, unable to resolve, could not resolve]
  also: 'api-int\.|api_int_url'
  unless: 'resolve host'
  checks: [dns.api_int, ovn.dns_records]
  weight: likely
  stage: ignition
  explanation: api-int does not resolve on the node.
  sample: 'Unable to resolve API_INT_URL api-int.lab.example.test'
- phrases: [resolve the domain name, resolve domain name, unable to resolve]
  also: '\.apps\.'
  checks: [dns.apps]
  weight: likely
  stage: infrastructure
  explanation: The ingress names do not resolve on the node.
  sample: "Couldn't resolve the domain name console-openshift-console.apps.lab.example.test on the host."
- phrases: [resolve the domain name, resolve domain name, unable to resolve]
  also: ' api\.| api_url'
  checks: [dns.api]
  weight: likely
  stage: infrastructure
  explanation: api does not resolve on the node.
  sample: "Couldn't resolve the domain name api.lab.example.test on the host."
- phrases: [wildcard configuration was detected]
  checks: [dns.wildcard, dns.search_domain]
  weight: certain
  stage: infrastructure
  explanation: A DNS wildcard matches names directly under the cluster domain.
  sample: DNS wildcard configuration was detected for domain *.lab.example.test
- phrases: [host clock is not synchronized]
  checks: [time.skew, bmc.clock, time.ntp]
  weight: likely
  stage: infrastructure
  explanation: A node's clock is far from the rendezvous host's.
  sample: 'Host clock is not synchronized, host time is ahead of service at least for 61.0 minutes'
- phrases: [is not unique in cluster]
  also: 'hostname'
  checks: [dns.ptr, dhcp.options, config.agent]
  weight: likely
  stage: infrastructure
  explanation: Two nodes have the same hostname.
  sample: 'Host master-1 validation: Hostname master-0 is not unique in cluster'
- phrases: [mtu is broken]
  checks: [net.mtu, config.host_network]
  weight: likely
  stage: infrastructure
  explanation: Packets of the interface's MTU do not reach another node.
  sample: 'MTU is broken. Interface: bond0, remote IP address: 192.0.2.12'
- phrases: [appears on multiple interfaces, address networks]
  also: 'address networks? \S+ (appears on|in interface)'
  checks: [config.host_network]
  weight: likely
  stage: infrastructure
  explanation: Two interfaces of a node are in the same subnet.
  sample: 'Address network 192.0.2.0/24 appears on multiple interfaces [eno1, eno2]'
- phrases: [as it is the api address of this host]
  checks: [dns.api_int, dns.api]
  weight: certain
  stage: infrastructure
  explanation: The API name resolves to a single node instead of the load balancer.
  sample: 'Domain api-int.lab.example.test must not point at 192.0.2.11 as it is the API address of this host.'
- phrases: [failed to download the ignition file from the cluster]
  checks: [cluster.mcs, dns.api_int, lb.listener]
  weight: likely
  stage: ignition
  explanation: A node that is to be added does not reach the machine config server.
  sample: 'This host has failed to download the ignition file from the cluster, please ensure the host can reach the cluster'
- phrases: [synchronize with any ntp server]
  checks: [time.ntp, time.skew]
  weight: vague
  transient: true
  stage: infrastructure
  explanation: A node has not reached a time server.
  sample: "Host master-0 validation: Host couldn't synchronize with any NTP server"
- phrases: [clocks are not synchronized, clock difference against peer, high clock drift]
  checks: [time.ntp, time.skew]
  weight: vague
  stage: infrastructure
  explanation: The nodes' clocks are not synchronized.
  sample: "Hosts' clocks are not synchronized (there's more than a 4 minutes gap between clocks)"
- phrases: [request timed out, no lease, dhcp timeout, lease expired]
  also: 'dhcp[46]? ?\(|dhclient'
  # NetworkManager logs this at the start of every DHCP transaction.
  unless: 'state changed no lease'
  checks: [dhcp.offer, dhcp.lease_time]
  weight: vague
  stage: image
  explanation: An interface got no DHCP lease.
  sample: 'NetworkManager[700]: <warn> dhcp4 (ens192): request timed out'
- phrases: [network is unreachable]
  unless: 'dial |lookup |udp |tcp |connect to|chronyd|named\['
  checks: [dhcp.lease_time, dhcp.offer, dhcp.options, net.gateway]
  weight: vague
  stage: ignition
  explanation: The machine has lost its address, or never got an address or a route.
  sample: 'connect: network is unreachable'
- phrases: [not yet been configured with a default route]
  checks: [net.gateway, dhcp.options, config.host_route]
  weight: likely
  transient: true
  stage: infrastructure
  explanation: A node has no default route.
  sample: 'Host has not yet been configured with a default route.'
- phrases: [failed to get default gateway, no default route, find default gateway interface]
  also: 'failed|no default|unable'
  unless: 'ipv6|on attempt'
  checks: [net.gateway, dhcp.options, config.host_route]
  weight: likely
  stage: infrastructure
  explanation: The node has no default route.
  sample: 'ovnkube.go:133] failed to get default gateway interface'
- phrases: [cannot bring up connection, cannot bring up any slave interface]
  checks: [config.host_network, dhcp.offer]
  weight: likely
  transient: true
  stage: ignition
  explanation: A node cannot move its interface into the bridge br-ex.
  sample: 'configure-ovs.sh[900]: ERROR: Cannot bring up connection ovs-if-br-ex after 10 attempts'
- phrases: [still empty of nameserver]
  checks: [dhcp.options, config.host_resolver]
  weight: likely
  transient: true
  stage: image
  explanation: The node has no DNS resolver configured.
  sample: 'resolv-prepender.sh[900]: NM resolv-prepender: NM resolv.conf still empty of nameserver'
- phrases: [no connectivity to the majority]
  checks: [config.machine_network, net.mtu]
  weight: vague
  transient: true
  stage: infrastructure
  explanation: The nodes do not reach each other in the machine network.
  sample: 'Host master-0 validation: No connectivity to the majority of hosts in the cluster'
- phrases: [no dhcp or proxydhcp offers, no configuration methods succeeded, no boot filename received]
  checks: [dhcp.offer, boot.offer, dhcp.reservation]
  weight: likely
  stage: infrastructure
  explanation: The machine received no usable DHCPOFFER during network boot.
  sample: 'PXE-E51: No DHCP or proxyDHCP offers were received.'
- phrases: [no servers could be reached]
  checks: [dns.resolver, lb.firewall]
  weight: likely
  stage: image
  explanation: The DNS resolver does not respond.
  sample: ';; connection timed out; no servers could be reached'
- phrases: [no subnets available, allocate host subnet, error allocating network for node]
  checks: [config.cidr]
  weight: certain
  stage: install
  explanation: clusterNetwork has no free host subnet for another node.
  sample: 'error allocating network for node worker-1: no subnets available'
- phrases: [overlaps, conflicts with]
  also: 'illegal network configuration|(cluster|service) ?(network|ip)\S*:? \S+ (overlaps|conflicts)'
  checks: [config.cidr_overlap]
  weight: certain
  stage: bootstrap
  explanation: One of the cluster's networks overlaps another network.
  sample: 'illegal network configuration: built-in join subnet "100.64.0.0/16" overlaps cluster subnet "100.64.0.0/14"'
- phrases: [too small for specified overlay mtu, invalid mtu, lower than the minimum required of]
  also: 'mtu'
  checks: [net.mtu]
  weight: certain
  stage: bootstrap
  explanation: An interface's MTU is too small for the cluster network.
  sample: 'interface MTU (1400) is too small for specified overlay MTU (1458)'

# The logs of the site's own servers.
- phrases: [no free leases, no address available]
  also: 'dhcp'
  checks: [dhcp.pool, dhcp.reservation]
  weight: likely
  stage: infrastructure
  explanation: The DHCP server has no address for a machine.
  sample: 'dhcpd[900]: DHCPDISCOVER from 52:54:00:00:00:11 via eth0: network 192.0.2.0/24: no free leases'
- phrases: [configuration file errors encountered, bad range, not configured to listen on any interfaces, failed to start dhcp]
  checks: [dhcp.offer, dhcp.pool]
  weight: certain
  stage: infrastructure
  explanation: The DHCP server does not start.
  sample: 'dhcpd[900]: Configuration file errors encountered -- exiting'
- phrases: [dhcpd.service, job for isc-dhcp-server.service, job for kea-dhcp]
  also: 'failed|failure'
  checks: [dhcp.offer]
  weight: likely
  stage: infrastructure
  explanation: The DHCP server does not start.
  sample: 'systemd[1]: dhcpd.service: Failed with result ''exit-code''.'
- phrases: [not loaded due to errors, failed to start berkeley]
  checks: [dns.zone, dns.resolver]
  weight: certain
  stage: infrastructure
  explanation: The DNS server does not load a zone.
  sample: 'named[900]: zone example.test/IN: not loaded due to errors.'
- phrases: [job for named.service failed, job for named-chroot.service failed, job for dnsmasq.service failed]
  checks: [dns.resolver, dns.zone]
  weight: likely
  stage: infrastructure
  explanation: The DNS server does not start.
  sample: 'Job for named.service failed because the control process exited with error code.'
- phrases: [failed to start haproxy, job for haproxy.service failed]
  checks: [lb.config, lb.selinux]
  weight: likely
  stage: ignition
  explanation: HAProxy does not start.
  sample: 'systemd[1]: Failed to start HAProxy Load Balancer.'
- phrases: [cannot bind socket, general socket error]
  also: 'permission denied|cannot bind socket \['
  checks: [lb.selinux, lb.config]
  weight: certain
  stage: ignition
  explanation: HAProxy cannot bind a port.
  sample: 'Starting frontend api: cannot bind socket (Permission denied) [0.0.0.0:6443]'
- phrases: [fatal errors found in configuration]
  checks: [lb.config]
  weight: certain
  stage: ignition
  explanation: HAProxy rejects its configuration.
  sample: '[ALERT] (812) : config : Fatal errors found in configuration.'
- phrases: ['api: service unavailable', 'api: forbidden', 'server: service unavailable', 'server: forbidden']
  also: '(kubernetes api|to the server): '
  checks: [proxy.no_proxy]
  weight: likely
  stage: api
  explanation: This response comes from a proxy, so the request did not bypass it.
  sample: 'Unable to connect to the server: Forbidden'
- phrases: [has prevented the request from succeeding]
  also: 'kubernetes api'
  checks: [lb.members, lb.backend_health, proxy.no_proxy]
  weight: hint
  stage: api
  explanation: The listener exists, but reaches no API server. Healthy installs also log this until the API is up.
  sample: 'Still waiting for the Kubernetes API: an error on the server ("") has prevented the request from succeeding'
- phrases: [https endpoint at, is currently unreachable]
  also: 'unable to (reach api|validate\. https)'
  checks: [cluster.api_reachable, lb.listener, lb.members]
  weight: hint
  stage: api
  explanation: The bootstrap node cannot reach its API server by name. Healthy installs also log this until the API is up.
  sample: "bootkube.sh[1500]: Unable to reach API_INT_URL's https endpoint at https://api-int.lab.example.test:6443/version"
- phrases: [has no server available]
  checks: [lb.backend_health, lb.members]
  weight: vague
  stage: api
  explanation: A load balancer backend has no healthy server.
  sample: 'haproxy[812]: backend api has no server available!'

# The machines.
- phrases: [no space left on device, out of memory, pods found to reclaim resources, does not support x86, require at least, not eligible to participate]
  unless: 'cgroup|inotify|watch'
  checks: [config.resources, bmc.hardware]
  weight: likely
  stage: image
  explanation: A machine has insufficient disk space or memory, or an unsupported CPU.
  sample: 'writing blob: write /var/tmp/storage1/3: no space left on device'
- phrases: [insufficient cpu, insufficient memory]
  checks: [config.resources]
  weight: likely
  stage: install
  explanation: The nodes are too small for the cluster's pods.
  sample: '0/5 nodes are available: 2 Insufficient memory.'
- phrases: [disk speed measurement failed, from slow disk, slow fdatasync, sync duration of, server is likely overloaded]
  checks: [host.disk]
  weight: likely
  stage: install
  explanation: etcd's disk is too slow.
  sample: leader failed to send out heartbeat on time; took too long, leader is overloaded likely from slow disk
- phrases: ['etcdserver: request timed out']
  checks: [host.disk, config.resources]
  weight: vague
  stage: install
  explanation: etcd is slow, usually because of disk latency.
  sample: 'Error from server: etcdserver: request timed out'
- phrases: [apply request took too long, to execute]
  also: 'took too long'
  checks: [host.disk, config.resources]
  weight: hint
  stage: install
  explanation: etcd responded slowly, which happens occasionally in any cluster.
  sample: '{"level":"warn","msg":"apply request took too long","took":"120ms"}'
- phrases: [pending, no serving certificate available]
  also: '^\W*csr-\w+ .* pending|serving certificate'
  checks: [cluster.csr]
  weight: likely
  stage: install
  explanation: A node's certificate signing request has not been approved.
  sample: 'csr-5rb7n   28m   kubernetes.io/kube-apiserver-client-kubelet   system:node:worker-0   Pending'
- phrases: ['system:anonymous']
  also: 'nodes|leases'
  checks: [cluster.csr, assets.cert_expiry]
  weight: vague
  stage: bootstrap
  explanation: A kubelet has no valid certificate.
  sample: 'kubelet[900]: nodes "worker-0" is forbidden: User "system:anonymous" cannot get resource "nodes"'
- phrases: [worker nodes, minimum worker replica count, pods are not scheduled, cannot be scheduled]
  also: 'got 0 worker|not yet met|router-default'
  checks: [cluster.csr, cluster.machines, config.replicas]
  weight: vague
  stage: install
  explanation: No worker has joined to run the routers.
  sample: 'Got 0 worker nodes, 3 master nodes, 0 custom target nodes (none are schedulable or ready for ingress pods).'
