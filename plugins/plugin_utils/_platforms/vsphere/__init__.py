"""The vCenter API client. It runs on the controller and requires pyvmomi."""
