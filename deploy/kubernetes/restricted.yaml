# What the coordinator's pod and the workers' have in common.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: every
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch  # or each start would open the keys to the group
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: peermix
          env:
            - name: PEERMIX_JOIN_TOKEN
              valueFrom:
                secretKeyRef: {name: join-token, key: token}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: state, mountPath: /state}]
