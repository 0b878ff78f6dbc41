---
- name: Pass the result to all hosts of the play
  ansible.builtin.set_fact:
    preflight_report: "{{ __preflight_outcome.report }}"
    # Ansible sets this only for the host that fails, but runs rescue on all hosts.
    ansible_failed_result: "{{ {'failed': true, 'msg': __preflight_outcome.failure} if __preflight_outcome.failure else omit }}"
  run_once: true  # noqa: run-once[task] The caller set run_once.
  no_log: true
  when: __preflight_stops_all

- name: Report the verdict for all hosts of the play
  groundcrew.openshift.__private.preflight_verdict:
  any_errors_fatal: true
  # In a block, any_errors_fatal of ansible-core 2.16 lets the other hosts continue.
  run_once: >-  # noqa: run-once[task]
    {{ __preflight_hosts.is_run_once | default(false) or ansible_version.full is version('2.17', '<') }}
  when: __preflight_stops_all
