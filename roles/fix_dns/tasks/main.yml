---
- name: Edit the DNS server's configuration, reload and verify
  groundcrew.openshift.dns_config:
    records: "{{ fix_dns_records }}"
    forwarders: "{{ fix_dns_forwarders }}"
    clients: "{{ fix_dns_clients }}"
    named: "{{ fix_dns_named_config }}"
    dnsmasq: "{{ fix_dns_dnsmasq_config }}"
    take_over: "{{ preflight_take_over | default([]) }}"
    partial: "{{ not fix_dns_strict | bool }}"
    _reload:
      service: "{{ fix_dns_service }}"
      command: "{{ fix_dns_reload_command }}"
  register: __fix_dns_edited
  failed_when: false  # The last task reports any failure.
  when: fix_dns_update | length == 0

- name: Send dynamic updates
  groundcrew.openshift.dns_update:
    records: "{{ fix_dns_records }}"
    server: "{{ fix_dns_update.server | default(omit) }}"
    key_name: "{{ fix_dns_update.key_name | default(omit) }}"
    key_secret: "{{ fix_dns_update.key_secret | default(omit) }}"
    key_algorithm: "{{ fix_dns_update.key_algorithm | default(omit) }}"
    principal: "{{ fix_dns_update.principal | default(omit) }}"
    keytab: "{{ fix_dns_update.keytab | default(omit) }}"
    password: "{{ fix_dns_update.password | default(omit) }}"
    ttl: "{{ fix_dns_update.ttl | default(omit) }}"
    partial: "{{ not fix_dns_strict | bool }}"
    _reload:
      service: "{{ fix_dns_service }}"
      command: "{{ fix_dns_reload_command }}"
  register: __fix_dns_updated
  failed_when: false
  when: fix_dns_update | length > 0

- name: Report the result
  groundcrew.openshift.__private.repair_outcome:
    edited: "{{ __fix_dns_updated if fix_dns_update else __fix_dns_edited }}"
    strict: "{{ fix_dns_strict | bool }}"
  register: fix_dns_result
