---
- name: Edit the DHCP server's configuration, restart and verify
  groundcrew.openshift.dhcp_config:
    scopes: "{{ fix_dhcp_scopes }}"
    reservations: "{{ fix_dhcp_reservations }}"
    excluded: "{{ fix_dhcp_excluded }}"
    dhcpd: "{{ fix_dhcp_dhcpd_config }}"
    kea: "{{ fix_dhcp_kea_config }}"
    dnsmasq: "{{ fix_dhcp_dnsmasq_config }}"
    take_over: "{{ preflight_take_over | default([]) }}"
    partial: "{{ not fix_dhcp_strict | bool }}"
    _reload:
      service: "{{ fix_dhcp_service }}"
      command: "{{ fix_dhcp_reload_command }}"
  register: __fix_dhcp_edited
  failed_when: false  # The next task reports any failure.

- name: Report the result
  groundcrew.openshift.__private.repair_outcome:
    edited: "{{ __fix_dhcp_edited }}"
    strict: "{{ fix_dhcp_strict | bool }}"
  register: fix_dhcp_result
