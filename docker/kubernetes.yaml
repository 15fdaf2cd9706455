# Two replicas of weir, each with its own journal. docs/replicas.md has the steps.
apiVersion: v1
kind: ConfigMap
metadata:
  name: weir
data:
  weir.ini: |
    [server]
    shutdown_delay = 5s ; until the Service has stopped sending requests
    drain_timeout = 20s
    hand_over = true
    log_format = json

    [queue weibo]
    capacity = 1GiB
---
apiVersion: v1
kind: Service
metadata:
  name: weir
spec:
  selector: { app: weir }
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weir
spec:
  selector:
    matchLabels: { app: weir }
  maxUnavailable: 1
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: weir
spec:
  replicas: 2
  serviceName: weir
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: weir }
  template:
    metadata:
      labels: { app: weir }
    spec:
      terminationGracePeriodSeconds: 60 # shutdown_delay, drain_timeout, and time for the hand-over
      enableServiceLinks: false # the Service would set variables that begin with WEIR_
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: weir
          image: weir:0.3.0
          args: [serve, --config, /etc/weir/weir.ini]
          env:
            - { name: WEIR_DATA_DIR, value: /var/lib/weir/data } # the volume's root is not weir's own
          envFrom:
            - secretRef: { name: weir } # DATABASE_URL and WEIR_ADMIN_TOKEN
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
          resources:
            requests: { cpu: 500m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: journal, mountPath: /var/lib/weir }
            - { name: configuration, mountPath: /etc/weir, readOnly: true }
      volumes:
        - name: configuration
          configMap: { name: weir }
  volumeClaimTemplates:
    - metadata:
        name: journal
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi } # see "Sizing" in docs/stores.md
