minor_changes:
  - With ``preflight_confirm``, ``diagnose`` runs the checks for the suspected causes against the site.
  - The diagnosis recognizes messages from the installer, the machine config operator, boot loaders,
    coreos-installer, the bare-metal operator and Ironic, and reads zstd archives.
  - Repairs are faster, especially with large DNS zones or many DHCP reservations.
bugfixes:
  - A run no longer hangs if a host stops responding on an open SSH connection.
  - The diagnosis no longer reports ``lb.members`` as the cause for a log line that healthy installs print while they
    wait for the API.
