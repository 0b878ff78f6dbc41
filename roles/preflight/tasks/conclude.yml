---
- name: Store the report in preflight_report
  ansible.builtin.set_fact:
    preflight_report: "{{ __preflight_outcome.report }}"
  no_log: true  # Some callbacks would print the entire report.

- name: Publish the summary for pipelines and AWX
  groundcrew.openshift.__private.preflight_summary:
  run_once: true  # noqa: run-once[task] Under the free strategy, the last cluster's summary wins.
  no_log: true

- name: Report the verdict
  groundcrew.openshift.__private.preflight_verdict:
  when: not __preflight_stops_all
