---
- name: "{{ __preflight_titles[__preflight_purpose] }}"
  groundcrew.openshift.__private.preflight_observe:
    target: "{{ __preflight_target.label }}"
    last: "{{ __preflight_target.last }}"
    repairs: "{{ __preflight_purpose != 'check' }}"
    retires: "{{ __preflight_purpose == 'retire' }}"
    is_own_play: "{{ __preflight_is_own_play }}"
  delegate_to: "{{ __preflight_target.host | default('localhost') }}"
  connection: "{{ __preflight_target.connection | default('local') }}"
  loop: "{{ __preflight_targets }}"
  loop_control:
    loop_var: __preflight_target
    label: "{{ __preflight_target.label }}"
  # Clusters are repaired serially, because one cluster's reload could invalidate another's reload verification.
  throttle: "{{ 1 if __preflight_purpose != 'check' and not ansible_check_mode else 0 }}"
  register: __preflight_observed

- name: Report the result
  # Selected at parse time, because even a skipped task adds to the run time.
  ansible.builtin.import_tasks:
    file: "{{ 'conclude.yml' if __preflight_purpose == 'check' else 'conclude_edits.yml' }}"
