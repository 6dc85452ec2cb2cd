//! Kustomizations and charts, with the real helm and kubectl.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    thread,
};

use tempfile::TempDir;

use crate::support::*;

const CHART_FILE: &str = "apiVersion: v2\nname: agent\nversion: 1.0.0\n";
const ADD_PROXY: &str = "\
patches:
- target: {kind: ClusterRole}
  patch: '[{\"op\": \"add\", \"path\": \"/rules/0/resources/-\", \"value\": \"nodes/proxy\"}]'
";

/// With a chart in `chart` that grants what its value `resource` names, and a base in `base` that grants little.
fn repository(files: &[(&str, &str)]) -> TempDir {
    let template =
        granted("agent", "{{ .Values.resource }}").replace("obs", "{{ .Release.Namespace }}");
    let base = granted("base", "pods")
        + "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: base, namespace: obs}}";
    let common = [
        (".git/HEAD", ""),
        ("chart/Chart.yaml", CHART_FILE),
        ("chart/values.yaml", "resource: pods"),
        ("chart/templates/rbac.yaml", &template),
        ("base/kustomization.yaml", "resources: [rbac.yaml]"),
        ("base/rbac.yaml", &base),
    ];
    folder_with(&[&common, files].concat())
}

pub(crate) fn helm_release(spec: &str) -> String {
    format!(
        "---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: a, namespace: flux}}\nspec:\n{}",
        indented(spec, 2)
    )
}

pub(crate) fn application(source: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: a}}\n\
         spec:\n  destination: {{namespace: argo}}\n  source:\n{}",
        indented(source, 4)
    )
}

/// Serves a folder on loopback, and keeps the paths that were asked for.
fn serve(folder: PathBuf) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, asked) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<_>>>::default());
    let log = asked.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let path = head.first().and_then(|it| it.split(' ').nth(1)).unwrap_or("/").to_owned();
            let body = fs::read(folder.join(&path[1..])).unwrap_or_default();
            log.lock().unwrap().push(path);
            _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            );
            _ = stream.write_all(&body);
        }
    });
    (url, asked)
}

fn listing(folder: &Path) -> String {
    tool(folder, "find . -printf %p,%s,%T@\\n")
}

#[test]
fn the_verdicts_are_those_of_the_rendered_output() {
    let merge = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: base}\n\
                 rules: [{apiGroups: [''], resources: [nodes/proxy], verbs: [get]}]";
    let component =
        format!("apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n{ADD_PROXY}");
    let replacement = "- source: {kind: ConfigMap, fieldPath: data.what}\n  \
                       targets: [{select: {kind: ClusterRole}, fieldPaths: [rules.0.resources.0]}]";
    let transformer =
        "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: t}, path: merge.yaml}";
    for (fields, place) in [
        (ADD_PROXY, "app/kustomization.yaml:4"),
        ("patches: [{path: merge.yaml}]\nnamePrefix: x-\nnamespace: prod", "app/merge.yaml:4"),
        ("patchesStrategicMerge: [merge.yaml]\nlabels: [{pairs: {path: a}}]", "app/merge.yaml:4"),
        ("components: [../component]", "component/kustomization.yaml:5"),
        ("transformers: [transformer.yaml]", "app/merge.yaml:4"),
        (
            "configMapGenerator: [{name: c, envs: [what.env]}]\nreplacements: [{path: replacement.yaml}]",
            "app/what.env:1",
        ),
    ] {
        let folder = repository(&[
            ("app/kustomization.yaml", &format!("resources: [../base]\n{fields}")),
            ("app/merge.yaml", merge),
            ("app/what.env", "what=nodes/proxy"),
            ("app/replacement.yaml", replacement),
            ("app/transformer.yaml", transformer),
            ("component/kustomization.yaml", &component),
        ]);
        let args = "scan app/kustomization.yaml";
        let ours = run_with_tools(&folder, &format!("{args} -o json"));
        let theirs = run("scan - -o json", tool(&folder, "kubectl kustomize app"));
        assert_eq!(
            (ours.code, ours.violations(), &*ours.stderr),
            (1, theirs.violations(), ""),
            "{fields}"
        );
        assert_contains(&run_with_tools(&folder, args).stdout, &format!("--> {place}:"));
    }
    let folder = repository(&[("chart/values.yaml", "resource: nodes/proxy")]);
    let theirs = run("scan - -o json", tool(&folder, "helm template agent chart -n obs"));
    assert_eq!(
        run_with_tools(&folder, "scan chart -n obs -o json").violations(),
        theirs.violations()
    );
    assert_contains(&run_with_tools(&folder, "scan chart").stdout, "--> chart/values.yaml:1:11");
}

#[test]
fn flux_and_argo_cd_are_followed_with_their_values_and_patches() {
    let local = "chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: own}}}\n";
    let values = "{apiVersion: v1, kind: ConfigMap, metadata: {name: v}, data: {values.yaml: 'resource: nodes/proxy'}}\n";
    let flux = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}\nspec:\n";
    for (deployer, expected) in [
        (helm_release(&format!("{local}values: {{resource: nodes/proxy}}")), "agent by flux/agent"),
        (
            values.to_owned()
                + &helm_release(&format!(
                    "{local}targetNamespace: t\nvaluesFrom: [{{kind: ConfigMap, name: v}}]"
                )),
            "agent by t/agent",
        ),
        (
            helm_release(&format!(
                "{local}postRenderers:\n- kustomize:\n{}",
                indented(ADD_PROXY, 4)
            )),
            "agent by flux/agent",
        ),
        (
            format!("{flux}  path: ./base\n  targetNamespace: t\n{}", indented(ADD_PROXY, 2)),
            "base by t/base",
        ),
        (
            format!("{flux}  path: ./filled\n  postBuild: {{substitute: {{WHAT: nodes/proxy}}}}"),
            "filled by obs/filled",
        ),
        (format!("{flux}  path: ./defaulted\n  postBuild: {{}}"), "other by obs/other"),
        (
            values.replace("values.yaml: 'resource: nodes/proxy'", "WHAT: nodes/proxy") + &format!("---\n{flux}  path: ./filled\n  postBuild: {{substituteFrom: [{{kind: ConfigMap, name: v}}]}}"),
            "filled by obs/filled",
        ),
        (
            "{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: a}, spec: {template: {spec: {\n  \
             destination: {namespace: '{{ns}}'}, source: {path: chart, helm: {valuesObject: {resource: nodes/proxy}}}}}}}".into(),
            "agent by default/agent",
        ),
        (
            application("path: chart\nhelm: {valueFiles: [../wide.yaml]}"), "agent by argo/agent"),
        (
            application("path: chart\nhelm: {parameters: [{name: resource, value: nodes/proxy}]}"),
            "agent by argo/agent",
        ),
        (
            application(&format!("path: base\nkustomize:\n{}", indented(ADD_PROXY, 2))),
            "base by obs/base",
        ),
    ] {
        let wide = if deployer.contains("wide.yaml") { "resource: nodes/proxy" } else { "" };
        let folder = repository(&[
            ("apps/a.yaml", &deployer),
            ("wide.yaml", wide),
            ("filled/a.yaml", &granted("filled", if deployer.contains("./filled") { "'${WHAT}'" } else { "pods" })),
("defaulted/a.yaml", &if deployer.contains("./defaulted") { granted("other", "'${WHAT:=nodes/proxy}'") } else { String::new() }),
        ]);
        let ran = run_with_tools(&folder, "scan . --strict -o json");
        assert_eq!((ran.code, ran.violations()), (1, vec![expected.into()]), "{deployer}{ran:?}");
        assert_contains(
            &run_with_path(&TOOLS, &folder, "scan -", &deployer).stderr,
            "the path is not in this repository",
        );
    }
}

#[test]
fn what_might_grant_more_is_judged_or_named() {
    let wide = granted("wide", "nodes/proxy");
    let guarded =
        format!("{{{{ if .Capabilities.APIVersions.Has \"a.example/v1\" }}}}\n{wide}{{{{ end }}}}");
    let stating =
        "helmGlobals: {chartHome: ..}\nhelmCharts: [{name: chart, apiVersions: [a.example/v1]}]";
    let local = "chart: {spec: {chart: chart, sourceRef: {kind: GitRepository}}}\nvaluesFrom: [{kind: ConfigMap, name: v}]";
    let (release, values) = (helm_release(local), |it| config_map("v", "values.yaml", it));
    let (one, other) = (values("resource: a"), values("resource: b"));
    let calmer = "resources: [../prod]\npatches: [{target: {kind: ClusterRole}, patch: '- {op: remove, path: /rules}'}]";
    for (files, code, said) in [
        (&[("chart/crds/a.yaml", &*wide)][..], 1, "wide"),
        (&[("chart/prod-values.yaml", "resource: nodes/proxy")], 1, "agent"),
        (&[("chart/templates/b.yaml", &guarded), ("app/kustomization.yaml", stating)], 1, "wide"),
        (
            &[
                ("envs/prod/kustomization.yaml", "resources: [a.yaml]"),
                ("envs/prod/a.yaml", &wide),
                ("envs/dev/kustomization.yaml", calmer),
            ],
            1,
            "wide in envs/prod",
        ),
        (&[("chart/templates/b.yaml", &guarded)], 2, "may depend on the cluster's APIs"),
        (
            &[("a.yaml", &release), ("eu/v.yaml", &one), ("us/v.yaml", &other)],
            2,
            "its values from v were not read",
        ),
        (&[("charts/agent-1.0.0.tgz", "")], 2, "packaged charts are not opened"),
        (&[("helmfile.yaml", "releases: []")], 2, "Helmfile is not run"),
        (&[(".k8s/a.yaml", &wide)], 1, ".k8s/a.yaml:7:15"),
        (&[("a.yaml", &granted("wide", "'${WHAT}'"))], 2, "${WHAT} is a placeholder"),
        (
            &[(
                "a.yaml",
                &binding("wide").replace("ClusterRole, name: wide", "ClusterRole, name: '${ROLE}'"),
            )],
            2,
            "${ROLE} is a placeholder",
        ),
        (
            &[(
                "a.yaml",
                &config_map(
                    "a",
                    "a.sh",
                    "kubectl create clusterrolebinding a --clusterrole=cluster-admin; true",
                ),
            )],
            2,
            "spells out a binding",
        ),
    ] {
        let ran = run_with_tools(repository(files), "scan . --strict");
        assert_eq!(ran.code, code, "{files:?}{ran:?}");
        assert_contains(&(ran.stdout + &ran.stderr), said);
    }
    assert_eq!(
        run_with_tools(repository(&[(".k8s/a.yaml", &wide)]), "scan . .k8s --strict").code,
        1
    );
}

#[test]
fn charts_from_elsewhere_are_named_and_fetched_only_on_request() {
    let published = repository(&[]);
    let (url, asked) = serve(published.path().into());
    tool(&published, "helm package chart");
    tool(&published, &format!("helm repo index . --url {url}"));
    let source = format!(
        "{{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {{name: r}}, spec: {{url: '{url}'}}}}\n"
    );
    let remote =
        "chart: {spec: {chart: agent, version: 1.x, sourceRef: {kind: HelmRepository, name: r}}}\n";
    let (wide, inline) = ("{resource: WHAT}", "values: {resource: WHAT}");
    let umbrella =
        format!("{CHART_FILE}dependencies: [{{name: agent, version: 1.0.0, repository: '{url}'}}]");
    for (name, files) in [
        (
            "HelmRelease flux/a",
            vec![("a.yaml", source + &helm_release(&format!("{remote}{inline}")))],
        ),
        (
            "Application a",
            vec![(
                "a.yaml",
                application(&format!(
                    "repoURL: {url}\nchart: agent\ntargetRevision: 1.0.0\nhelm: {{valuesObject: {wide}}}"
                )),
            )],
        ),
        (
            "kustomization .",
            vec![(
                "kustomization.yaml",
                format!("helmCharts: [{{name: agent, repo: '{url}', valuesInline: {wide}}}]"),
            )],
        ),
        ("chart .", vec![("Chart.yaml", umbrella), ("values.yaml", format!("agent: {wide}"))]),
    ] {
        let with = |what| {
            let files = Vec::from_iter(
                files.iter().map(|(name, text)| (*name, text.replace("WHAT", what))),
            );
            folder_with(&Vec::from_iter(files.iter().map(|(name, text)| (*name, &**text))))
        };
        asked.lock().unwrap().clear();
        let ran = run_with_tools(with("pods"), "scan .");
        assert_eq!(ran.code, 2, "{ran:?}");
        assert_contains(&ran.stdout, "Incomplete: 0 violations in what could be read, and 1 gap.");
        assert_contains(&ran.stdout, &format!("Not pulled: {name}. Add --pull-charts."));
        assert_contains(&ran.stderr, "--pull-charts");
        let folder = with("'nodes/proxy'");
        let ran = run_with_tools(&folder, "scan .");
        assert_eq!(ran.code, 2, "{ran:?}");
        assert_contains(&ran.stderr, "this spells out a grant of nodes/proxy");
        assert_eq!(*asked.lock().unwrap(), [""; 0]);

        let before = listing(folder.path());
        let ran = run_with_tools(&folder, "scan . --strict --pull-charts -o json");
        assert_eq!((ran.code, ran.violations().len(), &*ran.stderr), (1, 1, ""), "{name}");
        assert_eq!(listing(folder.path()), before);
    }
}

#[test]
fn a_stranger_s_repository_gets_nothing_fetched_run_written_or_read() {
    let outside = folder_with(&[("private.yaml", &granted("private", "nodes/proxy"))]);
    let ((url, asked), private) =
        (serve(outside.path().into()), outside.path().join("private.yaml"));
    let function = "apiVersion: VERSION\nkind: PatchTransformer\nmetadata:\n  name: f\n  annotations:\n    \
                    config.kubernetes.io/function: 'exec: {path: ./plugin}'\npath: URL/patch.yaml";
    for fields in [
        "bases: [URL/private.yaml, 'URL/a.git//b?ref=c']",
        "Components: [URL/a.git]",
        "patches: [{Path: URL/patch.yaml}]",
        "patchesStrategicMerge: [URL/patch.yaml]",
        "configMapGenerator: [{name: a, files: [a=URL/a], envs: [URL/a]}]",
        "crds: [URL/a]\nconfigurations: [URL/a]\nopenapi: {path: URL/a}\nreplacements: [{path: URL/a}]",
        "generators: [foreign.yaml, URL/a]",
        "transformers: [builtin.yaml, foreign.yaml]",
        "helmCharts: [{name: a, repo: URL, valuesFile: URL/a}]",
        "bases: [link.yaml, PRIVATE]",
    ] {
        let fill =
            |text: &str| text.replace("URL", &url).replace("PRIVATE", private.to_str().unwrap());
        let folder = repository(&[
            ("app/kustomization.yaml", &fill(&format!("resources: [../base]\n{fields}"))),
            ("app/builtin.yaml", &fill(&function.replace("VERSION", "builtin"))),
            ("app/foreign.yaml", &fill(&function.replace("VERSION", "a.example/v1"))),
            ("app/plugin", &format!("#!/bin/sh\ntouch {}/ran", outside.path().display())),
            ("chart/values.schema.json", &format!("{{\"$ref\": \"{url}/schema.json\"}}")),
        ]);
        fs::set_permissions(folder.path().join("app/plugin"), fs::Permissions::from_mode(0o755))
            .unwrap();
        symlink(&private, folder.path().join("app/link.yaml")).unwrap();
        symlink(&private, folder.path().join("chart/templates/link.yaml")).unwrap();
        let before = [folder.path(), outside.path()].map(listing);
        let ran = run_with_tools(&folder, "scan app/kustomization.yaml chart --strict -o json");
        assert_eq!((ran.code, ran.violations()), (2, Vec::new()), "{fields}: {ran:?}");
        assert_contains(&ran.stderr, "kustomization app is rendered only in part");
        assert_contains(&ran.stderr, "chart chart is rendered only in part");
        assert_eq!(*asked.lock().unwrap(), [""; 0], "{fields}");
        assert_eq!([folder.path(), outside.path()].map(listing), before, "{fields}");
    }
}

#[test]
fn without_a_renderer_what_can_be_read_is_judged_and_a_patch_is_no_object() {
    let label = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: base, labels: {a: b}}}";
    let folder = repository(&[
        ("base/rbac.yaml", &granted("base", "nodes/proxy")),
        ("app/kustomization.yaml", "resources: [../base]\npatches: [{path: label.yaml}]"),
        ("app/label.yaml", label),
    ]);
    let ran = run_with_path("/no-programs", &folder, "scan . -o json", "");
    assert_eq!((ran.code, ran.violations()), (1, vec!["base by obs/base".into()]));
    let expected = "gap: kustomization app is not rendered: neither kustomize nor kubectl is installed\n\
                    gap: chart chart is not rendered: helm is not installed\n";
    assert_eq!(ran.stderr, expected);
    assert_contains(
        &run_with_path("/no-programs", &folder, "who-can exec .", "").stdout,
        "Incomplete",
    );
    assert_contains(
        &run_with_path("/no-programs", &folder, "scan . -o sarif", "").stdout,
        "helm is not installed",
    );
    assert_contains(&run_with_tools(&folder, "scan app/label.yaml").stderr, "is a patch");

    let folder =
        repository(&[("app/kustomization.yaml", &format!("resources: [../base]\n{ADD_PROXY}"))]);
    let ran = run_with_path("/no-programs", &folder, "scan .", "");
    assert_eq!(ran.code, 2);
    assert_contains(&ran.stderr, "app/kustomization.yaml:4:68: this spells out a grant");
}

#[test]
fn a_renderer_s_failure_names_the_file_and_the_cause() {
    let folder = repository(&[
        ("chart/templates/bad.yaml", "{{ required \"name a cluster\" .Values.cluster }}"),
        ("base/kustomization.yaml", "resources: [rbac.yaml]\nnamspace: a"),
        ("app/kustomization.yaml", "resources: [../base]"),
        ("loop/kustomization.yaml", "resources: [.]"),
    ]);
    let ran = run_with_tools(&folder, "scan .");
    for part in [
        "agent/templates/bad.yaml:1:3): name a cluster",
        "of base/kustomization.yaml: ",
        "namspace",
        "kustomization loop is not",
    ] {
        assert_contains(&ran.stderr, part);
    }
}

#[test]
fn a_fault_in_a_base_names_the_overlay_in_which_it_is_one() {
    let binding = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata: {name: b}\n\
                   roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}\n\
                   subjects: [{kind: ServiceAccount, name: a}]\n\
                   ---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}";
    let folder = repository(&[
        ("base/rbac.yaml", binding),
        ("overlays/bare/kustomization.yaml", "resources: [../../base]"),
        ("overlays/prod/kustomization.yaml", "resources: [../bare]\nnamespace: prod"),
    ]);
    let ran = run_with_tools(&folder, "scan .");
    assert_eq!((ran.code, ran.stderr.matches("error:").count()), (2, 1), "{}", ran.stderr);
    assert_contains(
        &ran.stderr,
        "base/rbac.yaml:5:12: in the output of kustomization overlays/bare: ClusterRoleBinding b: subjects[0]",
    );
    assert_eq!(run_with_tools(&folder, "scan . --exclude overlays/bare").code, 0);
}

#[test]
fn input_past_a_limit_is_refused_before_anything_is_rendered() {
    let kustomization = |name: String, text: String| (format!("{name}/kustomization.yaml"), text);
    let parts = |count| {
        (0..count).map(|number| kustomization(format!("k{number}"), "namePrefix: a".into()))
    };
    let bases = Vec::from_iter((0..1001).map(|number| format!("../k{number}"))).join(", ");
    let top = kustomization("top".into(), format!("resources: [{bases}]"));
    let spy = ("bin/kustomize".to_owned(), "#!/bin/sh\ntouch \"$0.ran\"".to_owned());
    for (files, limit) in [
        (Vec::from_iter(parts(1001).chain([top])), "of bases"),
        (parts(2001).collect(), "of 2000 renderings"),
    ] {
        let folder = folder_with(&Vec::from_iter(
            files.iter().chain([&spy]).map(|(name, text)| (&**name, &**text)),
        ));
        let scan = |path| {
            shell(
                &folder,
                &format!("chmod +x bin/*; PATH=$PWD/bin:$PATH kubelet-access scan {path}"),
            )
        };
        let (ran, trace) = (scan("."), folder.path().join("bin/kustomize.ran"));
        assert_eq!((ran.code, trace.exists()), (2, false));
        assert_contains(
            &ran.stderr,
            &format!("past the limit {limit}: scan a part of the repository"),
        );
        scan("k0");
        assert!(trace.exists());
    }
}

#[test]
fn a_chart_cannot_take_all_memory() {
    let folder = repository(&[("chart/templates/big.yaml", "{{ repeat 1500000000 \"x\" | len }}")]);
    let ran = run_with_tools(&folder, "scan .");
    assert_eq!(ran.code, 2);
    assert_contains(&ran.stderr, "it needs more than the limit of 1 GiB of memory");
}
