---
ancestor: null
releases:
  0.1.0:
    changes:
      major_changes:
        - The ``diagnose`` playbook names the cause of a failed install from its logs.
        - The ``preflight`` playbook checks install-config, the install directory,
          DNS, the load balancer, DHCP, the network, the proxy, the registry, clocks,
          vSphere, oVirt, OpenStack and OVN. It also runs offline, and on saved evidence.
        - The ``remediate`` playbook repairs what was found, with ``--check --diff``
          for a dry run, and ``undo`` takes a run back.
      minor_changes:
        - A rehearsal proves any load balancer with stand-ins for the nodes.
        - Reports come as text, ``report.json``, ``report.html``, ``junit.xml`` and
          job artifacts.
        - The ``awx`` playbook sets up job templates, and ``execution-environment.yml``
          describes an image for them.
        - The inventory group ``clusters`` checks and repairs many clusters in one
          run.
      release_summary: The first release. It checks a site before an install, repairs
        it in place, and names the cause of a failed install.
    modules:
      - description: Edit the leases, reservations, options and ranges of ISC dhcpd,
          Kea or dnsmasq in place
        name: dhcp_config
        namespace: ''
      - description: Read the files of ISC dhcpd, Kea and dnsmasq
        name: dhcp_config_info
        namespace: ''
      - description: Hear what DHCP would offer other machines
        name: dhcp_offer_info
        namespace: ''
      - description: Edit the records of BIND or dnsmasq in place
        name: dns_config
        namespace: ''
      - description: Read the files of BIND and dnsmasq
        name: dns_config_info
        namespace: ''
      - description: Ask DNS resolvers from a host
        name: dns_info
        namespace: ''
      - description: Set records by dynamic update, on a server that you cannot log
          in to
        name: dns_update
        namespace: ''
      - description: Open ports in firewalld, and let HAProxy use them under SELinux
        name: firewall_config
        namespace: ''
      - description: Tell whether a host's firewall lets connections in
        name: firewall_info
        namespace: ''
      - description: Edit HAProxy's listeners and pools in place
        name: haproxy_config
        namespace: ''
      - description: Read HAProxy's files and runtime state
        name: haproxy_info
        namespace: ''
      - description: Edit install\-config.yaml in place, or move an earlier attempt
          aside
        name: install_config
        namespace: ''
      - description: Tally the failed connections and other errors in logs, folders
          and archives
        name: log_info
        namespace: ''
      - description: Set a subnet's resolvers, open security groups and clear ports'
          names in Neutron
        name: openstack_config
        namespace: ''
      - description: Try TCP ports from a host
        name: tcp_info
        namespace: ''
      - description: Add folders, privileges and disk.EnableUUID in vCenter
        name: vsphere_config
        namespace: ''
    objects:
      role:
        - description: Name the cause of a failed install from its logs
          name: diagnose
          namespace: null
        - description: Repair the DHCP server's files in place
          name: fix_dhcp
          namespace: null
        - description: Repair the DNS server's files in place
          name: fix_dns
          namespace: null
        - description: Open ports in firewalld and SELinux
          name: fix_firewall
          namespace: null
        - description: Repair HAProxy's files in place
          name: fix_haproxy
          namespace: null
        - description: Repair install\-config.yaml in place
          name: fix_install_config
          namespace: null
        - description: Repair subnets, security groups and ports in Neutron
          name: fix_openstack
          namespace: null
        - description: Repair the DNS records that OVN answers by itself
          name: fix_ovn
          namespace: null
        - description: Repair vCenter, and the installer host's trust in it
          name: fix_vsphere
          namespace: null
        - description: Find what would make an OpenShift or OKD install fail
          name: preflight
          namespace: null
        - description: Check the site, repair what was found, and check again
          name: remediate
          namespace: null
        - description: Take back the last run of repairs
          name: undo
          namespace: null
    release_date: '2026-12-26'
  0.2.0:
    changes:
      bugfixes:
        - Run inside a clone, ``ansible-galaxy collection install`` no longer replaces
          the clone's links with a copy.
        - A check that applies and judges nothing is an ``error``, not left out of
          the report.
        - A check named alone in ``preflight_only`` observes all that it does in a
          full run.
        - A playbook no longer ends with 0 when ``--limit`` or ``--tags`` leaves it
          nothing to do, and with ``run_once`` a failure stops all hosts.
        - After bad input, an earlier run's report is removed.
        - A balancer that refuses every port, and whose pools were never seen, makes
          the verdict ``incomplete``.
        - On the newest ansible-core, each server is reached over its own connection,
          not over that of the host before it.
        - A pool fails if no ready node passes its probe, if two sections share its
          port, or if a rule by name does not wait for the name or misses a route.
        - BIND's ``allow-query``, ``listen-on``, ``blackhole`` or views are named where
          they keep a node out.
        - These now fail - too few masters in a pool, OpenStack without a login or
          Cinder, a pull secret that is not base64, a digit in the top-level domain
          on early 4.8 to 4.10, and time servers that chrony would not use.
        - No false alarm for a registry that offers Bearer and Basic, an SELinux port
          range, or a server that holds the root zone.
        - A server that trickles bytes no longer holds up a run, and a library that
          is too old is named.
      major_changes:
        - An imported ``preflight.yml`` or ``diagnose.yml`` runs whatever ``--tags``
          says. To leave it out, tag the import and use ``--skip-tags``.
        - A repair is rolled back if the daemon then serves anyone else differently.
        - A repair, or a printed remedy, takes no name, address or MAC from another
          machine unless ``preflight_take_over`` lists it.
        - Each report says which steps of the install are proved, and ``preflight_require``
          fails the play unless they are.
      minor_changes:
        - Offline, a file with a common slip fails with its line and is not edited,
          and ``preflight_files`` takes named.conf under ``named``.
        - The rehearsal's stand-ins refuse the probes that real nodes refuse.
        - A variable ``preflight_*`` that is not known is a warning.
        - The console shows four tasks, and its last screen names the faults.
        - The variable ``preflight_fail_on`` takes ``incomplete``.
        - A repair ends on its host even if the controller is lost, and the next run
          takes back one that was cut off.
        - Each role has a README, and ``ansible-doc`` shows only public modules and
          options.
      release_summary: Repairs leave a server's other users alone, and survive a run
        that is cut off. Reports say what they prove.
    release_date: '2026-12-29'
