"""Read-only views of the plan and the evidence, shared by the checks. They perform no I/O."""
