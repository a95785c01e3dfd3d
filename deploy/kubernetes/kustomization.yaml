# docs/deploy.md has the commands.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: peermix
resources: [namespace.yaml, coordinator.yaml, workers.yaml]
images:
  - name: peermix
    newName: peermix  # where you pushed the image
    newTag: 0.1.0
patches:
  - {path: restricted.yaml, target: {kind: StatefulSet}}
