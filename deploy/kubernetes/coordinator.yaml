apiVersion: v1
kind: Service
metadata:
  name: coordinator
spec:
  selector: {app: peermix-coordinator}
  ports:
    - {name: grpc, port: 7070}
    - {name: http, port: 8000}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: coordinator
spec:
  replicas: 1  # never more: it owns the queue and the certificate authority
  selector:
    matchLabels: {app: peermix-coordinator}
  serviceName: coordinator
  template:
    metadata:
      labels: {app: peermix-coordinator}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      containers:
        - name: peermix
          image: peermix
          args:
            - coordinator
            - --host=0.0.0.0
            - --allow-host=coordinator
            - --allow-host=coordinator.peermix.svc
          ports:
            - {name: grpc, containerPort: 7070}
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 12
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 4Gi}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
