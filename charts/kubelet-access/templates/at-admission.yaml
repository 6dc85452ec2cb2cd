{{- if .Values.narrowing.atAdmission }}
{{- $group := "admissionregistration.k8s.io" }}
{{- $served := .Capabilities.APIVersions }}
{{- $version := "" }}
{{- /* `helm template` knows no kinds, but it can be told the release. */}}
{{- if or ($served.Has (print $group "/v1/MutatingAdmissionPolicy")) (semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version) }}
{{- $version = "v1" }}
{{- else if $served.Has (print $group "/v1beta1/MutatingAdmissionPolicy") }}
{{- $version = "v1beta1" }}
{{- else }}
{{- fail "narrowing.atAdmission needs MutatingAdmissionPolicy, which this cluster does not serve. Upgrade to Kubernetes 1.36, or set narrowing.atAdmission=false, or on 1.34 and 1.35 start the API server with --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true. For such a cluster, helm template needs --api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" }}
{{- end }}
{{- $line := .Files.Lines "files/record-line.cel" | compact | last }}
{{- $operator := include "kubelet-access.username" . | squote }}
{{- $isOwn := printf "(request.userInfo.username == %s || request.resource.resource == 'leases')" $operator }}
{{- $isRehearsal := "object.metadata.?labels[?'kubeletaccess.io/restraint-test'].hasValue()" }}
# Narrows an update again before it is stored, by the record on the role. It has no parameters, and
# the operator can neither write it nor have its own writes changed by it. The policy only marks the
# operator's dry runs, because an API server without the feature gate stores a policy and ignores it.
apiVersion: {{ $group }}/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: kubelet-access-narrowing
  labels: {{- include "kubelet-access.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        resources: [clusterroles]
        operations: [UPDATE]
      - apiGroups: [coordination.k8s.io]
        apiVersions: [v1]
        resources: [leases]
        resourceNames: [kubelet-access]
        operations: [UPDATE]
  matchConditions:
    - name: has-a-record
      expression: >-
        {{ $isOwn }} ? request.dryRun && {{ $isRehearsal }} :
          oldObject.metadata.?annotations[?'kubeletaccess.io/narrowing'].orValue('') in ['Observing', 'Probation', 'Narrowed']
    - name: no-restore
      expression: object.metadata.?annotations[?'kubeletaccess.io/narrowing'].orValue('') != 'Paused'
    # The operator marks a role while it is suspended, or while exceptions cover all its holders.
    - name: not-lifted
      expression: "!oldObject.metadata.?annotations[?'kubeletaccess.io/narrowing-lifted'].hasValue()"
    - name: not-stock-or-aggregate
      expression: >-
        !has(oldObject.aggregationRule) && !has(object.aggregationRule) &&
        !(oldObject.metadata.name in {{ .Files.Get "files/stock-roles.yaml" | fromYamlArray | toJson }})
  variables:
    # Each of the first variables is a pair: [0] as stored, and [1] as the update asks.
    {{- .Files.Get "files/record-variables.yaml" | trim | nindent 4 }}
    - name: details
      expression: variables.notes[0][?'kubeletaccess.io/narrowing-details'].orValue('')
    - name: isObserving
      expression: variables.stage[0] == 'Observing'
    # Release 0.1.0 did not record the role's UID.
    - name: hasOwnRecord
      expression: >-
        (size(variables.proxy[0]) > 0) == variables.isObserving && (variables.removed[0] == '') == variables.isObserving &&
        (!variables.details.contains('"roleUid"') || variables.details.contains('"roleUid":"' + oldObject.metadata.uid + '"'))

    # What to take out. An observed role keeps nodes/proxy.
    - name: cuts
      expression: >-
        variables.isObserving ? [] : variables.rules[1].transformList(i, r,
          'nodes/proxy' in r.resources && r.groups.exists(g, g in ['', '*']), i)
    - name: addsWildcard
      expression: >-
        variables.rules[1].exists(r, r.resources.exists(x, x in ['*', '*/proxy']) &&
          r.groups.exists(g, g in ['', '*']) && !(r in variables.rules[0]))

    # What to append: the recorded rules, for those of their nodes whose proxy the update would let be read.
    - name: readable
      expression: variables.proxy[1].filter(p, p.verbs.exists(v, v in ['get', '*'])).map(p, p.names)
    - name: isUnscoped
      expression: variables.readable.exists(names, size(names) == 0)
    - name: nodes
      expression: variables.readable.map(names, names.join('\n')).join('\n').split('\n').filter(n, n != '')
    - name: additions
      expression: >-
        variables.recorded[1].map(a, {'groups': dyn(['']), 'resources': dyn(a.resources), 'verbs': dyn(['get']), 'urls': dyn([]),
          'names': dyn(variables.isUnscoped || a.names in variables.readable ? a.names
            : size(a.names) == 0 ? variables.nodes : a.names.filter(n, n in variables.nodes))})
          .filter(r, (variables.isUnscoped || size(r.names) > 0) && !(r in variables.rest[1]))
    # Whoever can write the role can forge its record, so the role must have these already.
    - name: addsNothingNew
      expression: >-
        variables.additions.all(a, size(a.resources) > 0 && a.resources.all(x,
          x in {{ include "kubelet-access.fineGrained" . }} &&
          variables.rest[0].exists(r, x in r.resources && '' in r.groups && 'get' in r.verbs)))

    # Nobody keeps a claim on narrowed rules, so an installer that has one has written them without nodes/proxy.
    - name: claims
      expression: object.metadata.?managedFields.orValue([])
    - name: lastApplied
      expression: variables.notes.map(notes, notes[?'kubectl.kubernetes.io/last-applied-configuration'].orValue(''))
    - name: isFromFixedSource
      expression: >-
        variables.stage[1] == variables.stage[0] && (
          variables.claims.exists(entry, 'f:rules' in entry.?fieldsV1.orValue({}) &&
            (entry.operation == 'Apply' || entry.?manager.orValue('').startsWith('helm'))) ||
          !(variables.lastApplied[1] in ['', variables.lastApplied[0]]))
    - name: acts
      expression: >-
        variables.hasOwnRecord && variables.isPlain[1] && variables.addsNothingNew && (
          variables.isObserving ? size(variables.additions) > 0
          : size(variables.cuts) > 0 ? variables.isWithinRecord && !variables.addsWildcard
          : variables.isFromFixedSource)

    # The operator's record stays as its receipt knows it. An amendment says how this edit differs from it.
    - name: edit
      expression: >-
        [variables.isObserving ? '' : variables.proxyLines[1].join(''),
         variables.additions.map(r, {{ $line }}).join(''),
         '[' + variables.cuts.map(i, '{' + (variables.rules[1][i].resources.all(x, x == 'nodes/proxy') ? '' :
           '"resource":' + string(variables.rules[1][i].resources.indexOf('nodes/proxy')) + ',') + '"rule":' + string(i) + '}')
           .join(',') + ']']
    - name: amendment
      expression: >-
        variables.edit[0] == variables.removed[0] && variables.edit[1] == variables.added[0] &&
        (variables.isObserving || variables.details.contains('"places":' + variables.edit[2]))
          ? '' : variables.edit.join('') + '\n'
    - name: record
      expression: >-
        variables.recordKeys.transformMapEntry(i, key,
          {key: key.endsWith('/amended-rules') ? variables.amendment : string(variables.notes[0][?key].orValue(''))})
  mutations:
    # The patch cuts and appends rules, puts back the record, and drops the claims on the rules so that the
    # next server-side apply has no conflict. A dry run keeps them: Argo CD compares only what it claims.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          {{ $isOwn }}
            ? [JSONPatch{op: 'replace', path: '/metadata/labels/kubeletaccess.io~1restraint-test', value: 'at-admission'}] :
          !variables.acts ? [] :
          variables.cuts.transformList(k, unused, variables.cuts[size(variables.cuts) - 1 - k]).map(i,
            variables.rules[1][i].resources.all(x, x == 'nodes/proxy')
              ? JSONPatch{op: 'remove', path: '/rules/' + string(i)}
              : JSONPatch{op: 'replace', path: '/rules/' + string(i) + '/resources',
                  value: variables.rules[1][i].resources.filter(x, x != 'nodes/proxy')}) +
          variables.additions.map(a, JSONPatch{op: 'add', path: '/rules/-',
            value: {'apiGroups': a.groups, 'resources': a.resources, 'resourceNames': a.names, 'verbs': a.verbs}}) +
          (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
          variables.recordKeys.filter(key, variables.record[key] != variables.notes[1][?key].orValue('')).map(key,
            variables.record[key] == ''
              ? JSONPatch{op: 'remove', path: '/metadata/annotations/' + jsonpatch.escapeKey(key)}
              : JSONPatch{op: 'add', path: '/metadata/annotations/' + jsonpatch.escapeKey(key), value: variables.record[key]}) +
          (request.dryRun || size(variables.proxy[1]) == 0 ? [] :
            variables.claims.transformList(i, entry, 'f:rules' in entry.?fieldsV1.orValue({}),
              JSONPatch{op: 'remove', path: '/metadata/managedFields/' + string(i) + '/fieldsV1/f:rules'}))
---
apiVersion: {{ $group }}/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: kubelet-access-narrowing
  labels: {{- include "kubelet-access.labels" . | nindent 4 }}
spec:
  policyName: kubelet-access-narrowing
{{- end }}
