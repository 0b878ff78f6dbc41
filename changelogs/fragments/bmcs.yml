minor_changes:
  - New checks ``bmc.*`` log in to the BMCs of install-config, a ClusterInstance or ``preflight_nodes``, and compare
    each server with its node's configuration. Add ``bmc`` to ``preflight_skip`` to send no requests to the BMCs.
  - New check ``registry.payload`` verifies that the mirror contains every image of the release.
  - The install steps ``machine`` and ``boot`` can have the state ``proved``. They are omitted if the platform creates
    the machines.
