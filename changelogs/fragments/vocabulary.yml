minor_changes:
  - >-
    Findings, errors, task names and the manual use standard technical terms. Check IDs, subjects, statuses and the keys
    of ``report.json`` are the same. A script that matches the text of a message should match those instead.
