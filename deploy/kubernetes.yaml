# Serves /models/model from the claim "models". Set the image to your build of deploy/Dockerfile.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runnel
spec:
  selector:
    matchLabels: {app: runnel}
  template:
    metadata:
      labels: {app: runnel}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /monitoring/prometheus/metrics
    spec:
      # Longer than the drain's delay and timeout together.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      containers:
        - name: runnel
          image: runnel:0.1.0
          args: [--drain_delay_seconds=5]
          env:
            - {name: MODEL_NAME, value: model}
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: rest, containerPort: 8501}
          startupProbe:
            httpGet: {path: /healthz, port: rest}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: rest}
          readinessProbe:
            httpGet: {path: /readyz, port: rest}
            periodSeconds: 2
          resources:
            requests: {cpu: "2", memory: 512Mi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models, readOnly: true}
---
apiVersion: v1
kind: Service
metadata:
  name: runnel
spec:
  selector: {app: runnel}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: rest, port: 8501, targetPort: rest, appProtocol: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: runnel
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: runnel}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
