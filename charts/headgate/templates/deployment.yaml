{{- $plugins := include "headgate.plugins" . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "headgate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "headgate.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  # A replica stops only once its replacement is ready, which means that its whole route table is live.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "headgate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "headgate.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "headgate.name" . }}
      # Otherwise every Gateway's Service would add variables to the environment.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdown.drainDelaySeconds .Values.shutdown.drainTimeoutSeconds 5 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: headgate
          image: {{ include "headgate.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --namespace={{ .Release.Namespace }}
            - --pod-selector=app.kubernetes.io/name=headgate,app.kubernetes.io/instance={{ .Release.Name }}
            - --service-type={{ .Values.serviceType }}
            - --threads={{ .Values.threads }}
            - --metrics=:{{ .Values.metrics.port }}
            - --log-level={{ .Values.logLevel }}
            - --drain-delay={{ .Values.shutdown.drainDelaySeconds }}s
            - --drain-timeout={{ .Values.shutdown.drainTimeoutSeconds }}s
            {{- if include "headgate.controllerHash" . }}
            - {{ printf "--controller-name=%s" .Values.controllerName | quote }}
            {{- end }}
            {{- with .Values.watchNamespaces }}
            - --watch-namespaces={{ uniq . | join "," }}
            {{- end }}
            {{- with include "headgate.gatewayDefaults" . }}
            - {{ printf "--gateway-defaults=%s" . | quote }}
            {{- end }}
            {{- if (.Values.dedicatedProxies).enabled }}
            - --dedicated-proxies=:{{ include "headgate.streamPort" . }}
            - --proxy-service={{ include "headgate.streamName" . }}
            {{- end }}
            {{- with include "headgate.peerPort" . }}
            - --peers=:{{ . }}
            - --peer-service={{ include "headgate.peerName" $ }}
            {{- end }}
            {{- range include "headgate.ingressArgs" . | fromYamlArray }}
            - {{ quote . }}
            {{- end }}
            {{- if .Values.accessLog }}
            - --access-log
            {{- end }}
            {{- if .Values.allowLocalUpstreams }}
            - --allow-local-upstreams
            {{- end }}
            {{- with .Values.scriptNamespaces }}
            - --script-namespaces={{ join "," . }}
            {{- end }}
            {{- if .Values.allowExternalName }}
            - --allow-external-name
            {{- end }}
            {{- with .Values.trustedProxies }}
            - {{ printf "--trusted-proxies=%s" (join "," .) | quote }}
            {{- end }}
            {{- if .Values.trustForwardedHost }}
            {{- if not .Values.trustedProxies }}{{ fail "trustForwardedHost has no effect alone; list the proxies in trustedProxies" }}{{ end }}
            - --trust-forwarded-host
            {{- end }}
            {{- with .Values.proxyProtocol }}
            - {{ printf "--proxy-protocol=%s" (join "," .) | quote }}
            {{- end }}
            {{- range $name, $value := .Values.limits }}
            - --limit={{ $name }}={{ kindIs "string" $value | ternary $value (int64 $value) }}
            {{- end }}
            {{- with .Values.tracing.endpoint }}
            - {{ printf "--otlp-endpoint=%s" . | quote }}
            - --trace-ratio={{ $.Values.tracing.ratio }}
            {{- end }}
            {{- with .Values.confHash }}
            - {{ printf "--conf-hash=%s" . | quote }}
            {{- end }}
            {{- if .Values.plugins }}
            - --plugins=/plugins
            {{- end }}
            {{- if .Values.webhook.enabled }}
            - --webhook=:{{ .Values.webhook.port }}
            - --webhook-name={{ include "headgate.webhookName" . }}
            {{- if .Values.webhook.certManagerIssuer }}
            - --webhook-secret={{ include "headgate.webhookName" . }}-tls
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          # Listeners open their ports as Gateways come and go, so none can be listed here.
          ports:
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
            {{- if .Values.webhook.enabled }}
            - name: webhook
              containerPort: {{ .Values.webhook.port }}
            {{- end }}
            {{- if (.Values.dedicatedProxies).enabled }}
            - name: proxies
              containerPort: {{ include "headgate.streamPort" . }}
            {{- end }}
            {{- with include "headgate.peerPort" . }}
            - name: peers
              containerPort: {{ . }}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          # Lenient, because a restart drops every connection, while a busy controller thread does not affect traffic.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with concat $plugins.volumeMounts .Values.extraVolumeMounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "headgate.selector" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      {{- $optional := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- $optional = merge $optional (dict "imagePullSecrets" .Values.image.pullSecrets "initContainers" $plugins.initContainers "volumes" (concat $plugins.volumes .Values.extraVolumes)) }}
      {{- range $field, $value := $optional }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
