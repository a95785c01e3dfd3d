apiVersion: v1
kind: Namespace
metadata:
  name: peermix
  labels:
    pod-security.kubernetes.io/enforce: restricted
