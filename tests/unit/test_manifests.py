import io
import json
from types import SimpleNamespace

import pytest

from teardown.model.errors import BadInput
from teardown.model.refs import Ref
from teardown.parsing.manifests import Entry, read_text
from teardown.targets.manifests import read_paths

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n"
SECRET = "hunter2"


def as_yaml(name):
    return f"{HEAD}  name: {name}\n"


def as_json(name, **options):
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
    return json.dumps(manifest | {"data": {'"}': "\N{GRINNING FACE}"}}, **options)


def names(text):
    return [entry.ref.name for entry in read_text(text, "f")]


A, B = as_yaml("a"), as_yaml("b")
FORMS = {
    "documents": f"{A}---\n{B}",
    "helm template": f"---\n# Source: c/empty.yaml\n---\n# Source: c/a.yaml\n{A}\n---\n{B}---\n",
    "comment against the separator": f"{A}---# Source: c/b.yaml\n{B}",
    "crlf": f"{A}---\n{B}".replace("\n", "\r\n"),
    "byte-order marks": f"\ufeff{A}---\n\ufeff{B}".encode(),
    "utf-16": f"{A}---\n{B}".encode("utf-16"),
    "utf-16 json": (as_json("a") + as_json("b")).encode("utf-16"),
    "json with tabs": "\t" + as_json("a", indent="\t") + "\n" + as_json("b"),
    "json with separators": f"{as_json('a')}\n---\n{as_json('b')}".replace("\\u", "u"),
    "json list": f'{{"kind": "List", "items": [{as_json("a")}, {as_json("b")}]}}',
    "kubectl get": """
apiVersion: v1
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: a, creationTimestamp: null}}
- kind: List
  items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}]
kind: List
metadata: {resourceVersion: ""}
""",
    "typed list": "{apiVersion: v1, kind: ConfigMapList, items: [metadata: {name: a}]}\n---\n" + B,
    "empty list": f"{A}---\nkind: List\nitems: null\n---\n{B}",
    "bare equals": f"{A}spec:\n  enum:\n  - =\n---\n{B}",
    "quoted template in the body": f"{A}data: {{t: '{{{{ .x }}}}'}}\n---\n{B}",
    "anchor in the body": f"data: {{deep: [&n a, [x]]}}\n{as_yaml('*n')}---\n{B}",
    "merge": f"x: &m {{name: a}}\n{HEAD}  <<: *m\n---\n{B}",
    "merge overridden": f"{A}---\nx: &m {{name: c}}\n{HEAD}  <<: *m\n  name: b",
    "harmless repeats": f"{A}  name: a\n  labels: {{x: 1, x: 2}}\nkind: ConfigMap\n---\n{B}",
}


@pytest.mark.parametrize("form", FORMS)
def test_manifests_as_people_have_them(form):
    expected = [Ref("", "ConfigMap", "", name) for name in "ab"]
    assert [entry.ref for entry in read_text(FORMS[form], "f")] == expected


def test_group_namespace_and_annotations():
    text = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, annotations: {weight: -05, policy: keep, unset: null}}
spec: {template: {metadata: {name: inner, annotations: {other: x}}}}
"""
    (entry,) = read_text(text, "f")
    assert entry == Entry(
        Ref("apps", "Deployment", "shop", "web"), {"weight": "-05", "policy": "keep"}
    )
    assert {type(entry.ref.name), type(entry.annotations["weight"])} == {str}


@pytest.mark.parametrize("name", ["007", "1e3", "1.10", "no", "true", "2024-01-01", "system:a b"])
def test_names_are_kept_as_written(name):
    assert names(as_yaml(name)) == [name]


@pytest.mark.parametrize("namespace", ["", "''", "null"])
def test_an_empty_namespace_is_absent(namespace):
    assert read_text(f"{A}  namespace: {namespace}", "f")[0].ref.namespace == ""


@pytest.mark.parametrize("body", ["spec: {}", "items: [10.0.0.0/8]"])
def test_a_kind_that_merely_ends_in_list(body):
    text = f"apiVersion: example.org/v1\nkind: AllowList\nmetadata: {{name: a}}\n{body}"
    assert names(text) == ["a"]


FAULTS = {
    "syntax": (f"{A}data:\n  a: {SECRET}: x", "f:6: not valid YAML"),
    "open quote": (f'{A}data:\n  a: "{SECRET}\n', "quoted scalar from line 6"),
    "alias": (f"{A}data:\n  a: *{SECRET}", "f:6: an alias"),
    "json syntax": (f'{as_json("a")}\n{{"a":\n{SECRET}}}', "f:3: not valid JSON"),
    "cut json": (as_json("a")[:-1], "f:1: not valid JSON"),
    "json item": (f'{{"kind":"List","items":[\n{as_json("a")},\n{{}}]}}', "f:3: .* no kind"),
    "bare text": (f"{A}---\n{SECRET}", "f:6: expected a Kubernetes object"),
    "no kind": (f"{A}---\npassword: {SECRET}", "f:6: .* no kind"),
    "no version": ("kind: Pod\nmetadata: {name: a}", "f:1: .* no apiVersion"),
    "bad version": (A.replace("v1", "a/b/v1"), "f:1: apiVersion must look like"),
    "no name": (HEAD, "f:1: .* no metadata.name"),
    "empty name": (as_yaml("''"), "f:4: .* no metadata.name"),
    "generated name": (f"{HEAD}  generateName: a-", "f:4: .* only generateName"),
    "name is a list": (as_yaml("[a]"), "f:4: name must be text"),
    "metadata is text": (f"{HEAD}  {SECRET}", "f:1: metadata must be a mapping"),
    "items is text": ("kind: List\nitems: x", "f:1: items must be a list"),
    "pasted": (A + B, "f:7: metadata is given twice.*---"),
    "pasted kinds": (A + A.replace("ConfigMap", "Secret"), "f:6: kind is given twice"),
    "two namespaces": (f"{A}  namespace: x\n  namespace: z", "f:6: namespace is given twice"),
    "two json names": (as_json("a").replace('"a"', '"a", "name": "b"'), "name is given twice"),
    "merge below a name": (f"x: &m {{name: b}}\n{A}  <<: *m", "f:6: name is given twice"),
    "template name": (as_yaml("{{ .Release.Name }}"), "f:4: .*unrendered template"),
    "template suffix": (as_yaml("a-{{ .x }}"), "f:4: .*unrendered template"),
    "template value": (A + "data:\n  a: {{ .x }}", "f:6: .*unrendered template"),
    "template action": ("{{- if .x }}\n" + A, "f:1: .*unrendered template"),
    "variable": (A + "  namespace: ${TEAM}", "f:4: .*unrendered template"),
    "oci chart": (f"Pulled: example.org/c:1\nDigest: sha256:00\n---\n{A}", "f:1: Helm's Pulled"),
    "kustomization": ("apiVersion: kustomize.config.k8s.io/v1beta1", "kubectl kustomize"),
    "bare kustomization": ("resources: [a.yaml]", "kubectl kustomize"),
    "deep body": (f"{A}spec: {'[' * 200_000}", "f:5: nested more than"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_name_the_line_and_quote_nothing(fault):
    text, message = FAULTS[fault]
    with pytest.raises(BadInput, match=message) as caught:
        read_text(text, "f")
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize("value", [".", "..", "a/b", "a%2F", "' '"])
def test_names_that_would_change_the_request_path(value):
    for text in (as_yaml(value), f"{A}  namespace: {value}"):
        with pytest.raises(BadInput, match="is not valid"):
            read_text(text, "f")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    files = {"b.yml": B, "a.yaml": A, "c.json": as_json("c"), "sub/d.yaml": as_yaml("d")}
    for name, text in (files | {"again.yaml": A, "empty.yaml": "", "notes.md": "a: b: c"}).items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize(("recursive", "expected"), [(False, "abc"), (True, "abcd")])
def test_folders(folder, recursive, expected):
    assert [ref.name for ref in read_paths([str(folder)], recursive)] == list(expected)


def test_standard_input_combines_with_files(folder, monkeypatch):
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO(B.encode())))
    assert [ref.name for ref in read_paths(["-", str(folder / "a.yaml")], False)] == ["b", "a"]


def test_endless_input_is_refused(monkeypatch):
    endless = SimpleNamespace(read=lambda size: b"#" * size)
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=endless))
    with pytest.raises(BadInput, match=r"standard input.*larger than 64 MiB"):
        read_paths(["-"], False)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("gone.yaml", "cannot read gone.yaml: No such file"),
        ("empty.yaml", "empty.yaml holds no Kubernetes objects"),
        ("notes.md", "notes.md:1: not valid YAML"),
        ("https://127.0.0.1/a.yaml", "does not fetch URLs"),
        ("", "empty path"),
    ],
)
def test_one_bad_path_fails_them_all(folder, monkeypatch, path, message):
    monkeypatch.chdir(folder)
    with pytest.raises(BadInput, match=message):
        read_paths(["a.yaml", path], False)


def test_a_folder_with_nothing_at_its_top_suggests_recursion(tmp_path):
    with pytest.raises(BadInput, match="-R also reads subfolders"):
        read_paths([str(tmp_path)], False)


def test_a_stored_manifest_may_be_empty():
    assert read_text("---\n# Source: c/off.yaml\n", "f") == []
