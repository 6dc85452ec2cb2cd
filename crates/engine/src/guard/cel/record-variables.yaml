- name: sides
  expression: "[oldObject, object].map(o, o == null ? {'metadata': {}} : o)"
- name: rules
  expression: >-
    variables.sides.map(o, (has(o.rules) && o.rules != null ? o.rules : []).map(r, {
      'groups': r.?apiGroups.orValue([]), 'resources': r.?resources.orValue([]),
      'names': r.?resourceNames.orValue([]), 'verbs': r.?verbs.orValue([]),
      'urls': r.?nonResourceURLs.orValue([])}))
# The part of each rule that names nodes/proxy, and the rules without those parts.
- name: proxy
  expression: >-
    variables.rules.map(rules, rules
      .filter(r, 'nodes/proxy' in r.resources && r.groups.exists(g, g in ['', '*']))
      .map(r, {'groups': r.groups, 'resources': dyn(['nodes/proxy']), 'names': r.names, 'verbs': r.verbs}))
- name: rest
  expression: >-
    variables.rules.map(rules, rules
      .map(r, 'nodes/proxy' in r.resources && r.groups.exists(g, g in ['', '*']) ? {
        'groups': r.groups, 'resources': dyn(r.resources.filter(x, x != 'nodes/proxy')),
        'names': r.names, 'verbs': r.verbs, 'urls': r.urls} : r)
      .filter(r, size(r.resources) + size(r.urls) > 0))
- name: proxyLines
  expression: >-
    variables.proxy.map(rules, rules.map(r, $LINE))
# A line is not escaped, so only plain text makes it stand for one rule and no other.
- name: isPlain
  expression: >-
    variables.proxy.map(rules, rules.all(p, [p.groups, p.names, p.verbs].all(texts,
      texts.all(text, text.matches(r'^[ !#-\[\]-~]*$')))))
- name: notes
  expression: variables.sides.map(o, o.metadata.?annotations.orValue({}))
- name: recordKeys
  expression: "['narrowing', 'removed-rules', 'added-rules', 'narrowing-details', 'amended-rules', 'narrowing-lifted'].map(key, 'kubeletaccess.io/' + key)"
- name: stage
  expression: variables.notes.map(notes, notes[?'kubeletaccess.io/narrowing'].orValue(''))
- name: removed
  expression: variables.notes.map(notes, notes[?'kubeletaccess.io/removed-rules'].orValue(''))
- name: added
  expression: variables.notes.map(notes, notes[?'kubeletaccess.io/added-rules'].orValue(''))
- name: amended
  expression: variables.notes.map(notes, notes[?'kubeletaccess.io/amended-rules'].orValue(''))
# What an undo is to put back and to take out. An amendment, if there is one, has the lines of both.
- name: standing
  expression: >-
    variables.amended[0] == '' ? [variables.removed[0], variables.added[0]] : [true, false].map(isProxy,
      variables.amended[0].split('\n')
        .filter(line, line.startsWith('{') && line.contains('"resources":["nodes/proxy"]') == isProxy)
        .map(line, line + '\n').join(''))
# The rules that the operator removed and added, read back from their lines.
- name: recorded
  expression: >-
    [variables.removed[0], variables.added[0]].map(text, text.split('\n').filter(line, line != '')
      .map(line, ['"apiGroups":', '"resources":', '"resourceNames":', '"verbs":'].map(key,
        line.find(key + r'\[("[^"]*",?)*\]').replace(key, '').findAll('"[^"]*"').map(t, t.substring(1, size(t) - 1))))
      .map(f, {'groups': f[0], 'resources': f[1], 'names': f[2], 'verbs': f[3]}))
# The write has no more of nodes/proxy than the operator removed. No kubelet asks about list or watch.
- name: isWithinRecord
  expression: >-
    variables.proxy[1].all(p, p in variables.recorded[0] || p.groups.all(g, p.verbs.all(v, v in ['list', 'watch'] ||
      [variables.recorded[0].filter(r, (g in r.groups || '*' in r.groups) && (v in r.verbs || '*' in r.verbs))].all(rules,
        rules.exists(r, size(r.names) == 0) || size(p.names) > 0 && p.names.all(n, rules.exists(r, n in r.names))))))
# The rules from before the write, less those that the record says were added.
- name: unadded
  expression: >-
    variables.rest[0].filter(r, !(r.groups == [''] && r.verbs == ['get'] &&
      r.resources.all(x, x.startsWith('nodes/')) && ('\n' + variables.standing[1]).contains('\n' + $LINE)))
- name: removedLines
  expression: variables.standing[0].split('\n').filter(line, line != '')
- name: restoredLines
  expression: variables.proxyLines[1].map(line, line.trim())
# The write puts back what the record removed, takes out what it added, and pauses narrowing.
- name: restores
  expression: >-
    variables.stage[1] == 'Paused' && variables.removed[1] == '' && variables.added[1] == '' &&
    variables.rest[1] == variables.unadded && (variables.stage[0] == 'Observing'
      ? variables.proxy[1] == variables.proxy[0]
      : size(variables.proxy[0]) == 0 && variables.isPlain[1] &&
        (variables.amended[0] == '' || variables.isWithinRecord) &&
        size(variables.restoredLines) == size(variables.removedLines) &&
        variables.restoredLines.all(line, line in variables.removedLines) &&
        variables.removedLines.all(line, line in variables.restoredLines))
# The write gives up a record of which the rules no longer bear every trace.
- name: dropsRecord
  expression: >-
    variables.removed[1] == '' && variables.added[1] == '' && variables.stage[1] in ['', 'Paused'] &&
    variables.stage[0] != 'Paused' && (
      !(variables.stage[0] in ['Observing', 'Probation', 'Narrowed']) ||
      (size(variables.proxy[0]) > 0) != (variables.stage[0] == 'Observing') || variables.standing[1] == '' ||
      size(variables.rest[0]) - size(variables.unadded) < size(variables.standing[1].split('\n')) - 1)
