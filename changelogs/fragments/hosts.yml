minor_changes:
  - Each host's NMState configuration is checked by ``config.host_network``, ``config.host_route`` and
    ``config.host_resolver``. ``config.host_network`` now reports undefined interfaces.
  - New checks ``config.bmc``, ``config.root_device``, ``config.capabilities`` and ``assets.manifests``.
  - The variable ``preflight_nodes_config`` checks nodes that are to be added, and ``preflight_install_config``
    accepts a ClusterInstance.
  - The controller no longer needs ``ruamel.yaml``.
bugfixes:
  - The ``config`` checks now fail for values that the release's installer rejects on bare metal, vSphere, OpenStack,
    Nutanix and oVirt, and in agent-config.
  - False positives are fixed for OpenShift 5, an agent-based install without agent-config, bare metal with VIPs from
    DNS, a NIC that is identified by its kernel name, an unknown key on 4.11, OVN's join subnet before 4.19, a second
    SSH key with ``fips``, or an install-config that is kept beside its Ignition files.
  - On OpenStack, ``cloud`` may be omitted, a profile is read from clouds-public.yaml, and an application credential
    is sent without a scope.
