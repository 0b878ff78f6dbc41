---
# Lines that show the progress of an install. phrases, also and unless are as in messages.yml.
#   resolved_stages:      the stages whose earlier errors in the same file are resolved by this line.
#   applies_across_files: also resolves errors in other files, if timestamps establish the order.
#   outcome:              complete or failed. The latest one wins.
#   starts_wait:          the installer now retries, and logs an error if it times out.
- phrases: [install complete, cluster is installed, cluster is initialized, done applying, cluster version is]
  # coreos-installer says "Install complete." of one disk.
  also: '\binstall complete!|(^\W*(info|debug) +|^|msg=\W*)cluster is in\w+\W*$|(done applying|cluster version is) 4\.'
  resolved_stages: [config, infrastructure, image, ignition, api, bootstrap, install]
  applies_across_files: true
  outcome: complete
  sample: 'level=info msg="Install complete!"'
# A new attempt begins.
- phrases: [consuming install config]
  resolved_stages: [config, infrastructure, image, ignition, api, bootstrap, install]
  applies_across_files: true
  sample: INFO Consuming Install Config from target directory
- phrases: ['bootstrap status: complete', safe to remove the bootstrap, bootstrap is complete, destroying the bootstrap, bootkube.service complete]
  resolved_stages: [config, image, ignition, api, bootstrap]
  applies_across_files: true
  starts_wait: true
  sample: INFO It is now safe to remove the bootstrap resources
- phrases: [api v, kube api initialized]
  also: 'api v\d\S* up|initialized'
  resolved_stages: [config, infrastructure, image, ignition, api]
  starts_wait: true
  sample: INFO API v1.29.6+aba1e8d up
- phrases: [for the kubernetes api at]
  resolved_stages: [config, infrastructure]
  starts_wait: true
  sample: INFO Waiting up to 20m0s for the Kubernetes API at https://api.lab.example.test:6443...
- phrases: [cluster is ready for install, host is ready to be installed]
  resolved_stages: [config, infrastructure, image]
  sample: INFO Cluster is ready for install
- phrases: ['get result: ok', 'get result: internal server error', fetched referenced config]
  resolved_stages: [infrastructure, image, ignition]
  sample: 'ignition[812]: GET result: OK'
- phrases: [download the openshift release image, 'release-image.service: succeeded']
  also: 'finished|started|succeeded'
  resolved_stages: [image]
  sample: 'systemd[1]: Finished Download the OpenShift Release Image.'
- phrases: [successfully registered node, successfully resolved api]
  resolved_stages: [ignition, api]
  sample: 'kubelet_node_status.go:73] "Successfully registered node" node="master-0"'
- phrases: [bootstrap failed to complete, failed to initialize the cluster, failed waiting for kubernetes api, failed to wait for bootstrapping, fatal]
  also: 'failed (to complete|to initialize|waiting|to wait)|^\W*fatal |level=fatal'
  outcome: failed
  sample: FATAL Bootstrap failed to complete
- phrases: [failed to start coreos installer, entering emergency mode]
  outcome: failed
  sample: 'systemd[1]: Failed to start CoreOS Installer.'
# Later installers end with an error, and no fatal line.
- phrases: [to generate asset, to load asset, operators were not stable, openshift-console url]
  also: '^\W*error |level=error'
  outcome: failed
  sample: 'ERROR failed to fetch Cluster: failed to generate asset "Cluster": failed to create cluster'
