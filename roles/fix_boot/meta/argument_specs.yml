---
argument_specs:
  main:
    short_description: Repair the Ignition files and boot menus on a TFTP or HTTP server
    description: >-
      Runs on the TFTP or HTTP server. Each file has a C(path) on that host, the C(url) at which it is served, and
      optionally an C(address) to connect to instead of the URL's host. After the change, each file is downloaded from
      its URL. If the server does not return the new content, all files are rolled back. Registers the result in
      fix_boot_result.outcome.
    version_added: 0.1.0
    author: The groundcrew maintainers
    examples: |
      - name: Publish master.ign, and make the rootfs readable
        hosts: boot_servers
        gather_facts: false
        roles:
          - role: groundcrew.openshift.fix_boot
            vars:
              fix_boot_ignition:
                - src: "{{ preflight_install_config }}/master.ign"
                  path: /var/www/html/master.ign
                  url: http://192.0.2.2:8080/master.ign
              fix_boot_readable:
                - path: /var/www/html/rootfs.img
                  url: http://192.0.2.2:8080/rootfs.img
    options:
      fix_boot_ignition:
        type: list
        elements: dict
        description: >-
          Ignition files to publish, each with its C(src) on the controller. An existing file keeps its owner and
          mode, and a new file is world-readable. Symbolic links and the Ignition configs of other clusters are never
          replaced.
      fix_boot_entries:
        type: list
        elements: dict
        description: >-
          Boot menu files to write. Each is a copy of the file named in C(like), which may be the same file. Starting
          at line number C(line), the first occurrence of each key of C(replace) is replaced with its value.
      fix_boot_readable:
        type: list
        elements: dict
        description: Files to make world-readable, and to reset to their default SELinux label.
      fix_boot_ports:
        type: list
        elements: dict
        description: Ports to open in firewalld, each with C(port) and optionally C(protocol), C(zone) and C(sources).
      fix_boot_strict:
        type: bool
        default: true
        description: Fail if a file cannot be modified safely. If false, continue with the other files.
