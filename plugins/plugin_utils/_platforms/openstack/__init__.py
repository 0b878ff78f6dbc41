"""The OpenStack API client. It runs on the controller and requires openstacksdk."""
