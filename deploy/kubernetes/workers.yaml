apiVersion: v1
kind: Service
metadata:
  name: workers
spec:
  clusterIP: None
  selector: {app: peermix-worker}
  ports: [{name: grpc, port: 7070}]
---
# A StatefulSet, so that a pod comes back with its name, its key and its checkpoints.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: worker
spec:
  replicas: 4
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: peermix-worker}
  serviceName: workers
  template:
    metadata:
      labels: {app: peermix-worker}
    spec:
      containers:
        - name: peermix
          image: peermix
          args:
            - worker
            - --coordinator=coordinator:7070
            - --listen=0.0.0.0:7070
            - --state=/state
            - --name=$(POD)
            - --data-root=/data
          env:
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports: [{name: grpc, containerPort: 7070}]
          # No liveness probe: a worker must train on while the coordinator is away.
          readinessProbe:
            exec:
              command: [peermix, health, "127.0.0.1:7070"]
            periodSeconds: 30
            timeoutSeconds: 20
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 8Gi}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
