{{- $image := .Values.image -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "kubelet-access.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {{- include "kubelet-access.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "kubelet-access.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "kubelet-access.name" . }}
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: operator
          {{- if $image.digest }}
          image: {{ print $image.repository "@" $image.digest | quote }}
          {{- else }}
          image: {{ print $image.repository ":" ($image.tag | default .Chart.AppVersion) | quote }}
          {{- end }}
          imagePullPolicy: {{ $image.pullPolicy }}
          args:
            - run
            - --listen=:{{ .Values.metrics.port }}
            {{- if include "kubelet-access.restrictsMetrics" . }}
            - --name-roles-in-metrics
            {{- end }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            - --narrowings-per-minute={{ .Values.narrowing.rolesPerMinute }}
            {{- range .Values.audit.apiServerUsers }}
            - {{ print "--api-server-user=" . | quote }}
            {{- end }}
            {{- if .Values.audit.enabled }}
            - --audit-listen=:{{ .Values.audit.port }}
            - --audit-credentials=/var/run/secrets/audit
            {{- end }}
          env:
            {{- /* With a heap for each thread, glibc cannot reuse on one what the other has freed. */}}
            - {name: MALLOC_ARENA_MAX, value: "1"}
          ports:
            {{- if .Values.audit.enabled }}
            - name: audit
              containerPort: {{ .Values.audit.port }}
            {{- end }}
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: token
              mountPath: /var/run/secrets/kubernetes.io/serviceaccount
              readOnly: true
            {{- if .Values.audit.enabled }}
            - name: audit
              mountPath: /var/run/secrets/audit
              readOnly: true
            {{- end }}
      volumes:
        {{- if .Values.audit.enabled }}
        - name: audit
          secret:
            secretName: {{ .Values.audit.existingSecret | default (print (include "kubelet-access.name" .) "-audit") | quote }}
        {{- end }}
        # The token that Kubernetes mounts by itself stays valid for up to a year.
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 600}
              - configMap:
                  name: kube-root-ca.crt
                  items: [{key: ca.crt, path: ca.crt}]
              - downwardAPI:
                  items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
