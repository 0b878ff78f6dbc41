---
# The other roles and the playbooks set these.
__preflight_purpose: check
__preflight_is_own_play: false
__preflight_targets: "{{ __preflight_hosts.targets }}"
__preflight_stops_all: "{{ __preflight_hosts.stops_all }}"

__preflight_outcome: "{{ lookup('ansible.builtin.file', __preflight_observed.results[-1].outcome) | from_json }}"
__preflight_titles:
  check: Check the site, and write the report
  repair: Check the site, repair it, and check again
  retire: Remove the retired entries, and check again
