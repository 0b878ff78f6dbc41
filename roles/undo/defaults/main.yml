---
# meta/argument_specs.yml describes each variable.
undo_run: ""
