---
- name: Restore the files and reload
  groundcrew.openshift.__private.undo:
    folders: "{{ __undo_step.folders }}"
    is_here: "{{ __undo_step.is_here }}"
  delegate_to: "{{ __undo_step.host }}"
  connection: "{{ __undo_step.connection }}"
