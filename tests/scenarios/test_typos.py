"""A slip on the command line deletes nothing, and never passes for success."""

import base64
import json

import pytest

from sandbox import manifests as m


@pytest.mark.parametrize(
    ("words", "env", "complaint"),
    [
        (["secret/a", "--junit", "--dry-run"], {}, "'--dry-run' is an option"),
        (["secret/a", "--backup", "--dry-run"], {}, "'--dry-run' is an option"),
        (["secret/a", "-n", "-v"], {}, "'-v' is an option"),
        (["secret/a", "-n", "prod\r"], {}, "cannot be the name of a namespace"),
        (["secret/a"], {"TEARDOWN_CONTEXT": ""}, "TEARDOWN_CONTEXT is empty"),
        (["secret/a"], {"TEARDOWN_KEEP": " "}, "TEARDOWN_KEEP is empty"),
        (["-f", "deploy/a.yaml", "deploy/b.yaml", "deploy/c.yaml"], {}, "a -f of its own"),
        (["-f", "deploy/a.yaml", "deploy/more"], {}, "a -f of its own"),
        (["secret/a"], {"TEARDOWN_DRYRUN": "client"}, "Did you mean TEARDOWN_DRY_RUN?"),
        (["-l", "app=shop", "-l", "env=dev"], {}, "'app=shop,env=dev'"),
        (["deploy/missing.plan"], {}, "There is no file"),
    ],
)
def test_it_is_caught_before_the_cluster_is_contacted(cli, tmp_path, words, env, complaint):
    (tmp_path / "deploy" / "more").mkdir(parents=True)
    for name in "abc":
        m.write(tmp_path / "deploy" / f"{name}.yaml", [m.secret(name, "shop")])

    assert complaint in cli("apply", *words, "--yes", env=env, cwd=tmp_path, expect=2).stderr


def test_a_namespace_that_contradicts_the_file_or_an_impossible_name(cluster, cli, tmp_path):
    ns, saved = cluster.namespace(), tmp_path / "saved"
    manifest = cluster.manifest(cluster.apply(m.secret("key", ns)))
    cli("plan", "-f", manifest, f"-n={ns}", "--out", saved, expect=0)

    assert ns in cli("apply", "-f", manifest, "-n", "staging", "--yes", expect=2).stderr
    assert "namespace" in cli("apply", saved, "-n", "staging", "--yes", expect=2).stderr
    assert "No Namespace" in cli("apply", "ns/Preview-1", "--yes", expect=2).stderr
    assert "by itself" in cli("apply", "secret/key,other", "-n", ns, "--yes", expect=2).stderr

    assert cluster.audit.writes() == []


def test_a_manifest_sought_in_the_wrong_namespace_is_not_half_removed(cluster, cli):
    ns, role = cluster.namespace(), m.role(cluster.name("reader"), [m.rule("", "secrets")])
    settings = cluster.apply([role, m.config_map(cluster.prefix, ns)])[1]
    manifest = cluster.manifest(role, m.obj("ConfigMap", cluster.prefix))

    assert ns in cli("apply", "-f", manifest, "--yes", expect=3).stdout
    cli("apply", "-f", manifest, "-n", ns, "--yes", expect=0)

    assert not cluster.existing(role, settings)


def test_keep_adds_to_what_the_environment_keeps(cluster, cli):
    ns = cluster.namespace()
    secrets = cluster.apply([m.secret(name, ns, labels={"a": "b"}) for name in "xyz"])
    command = ("apply", "-l=a=b", "-n", ns, "--keep", "secret/y", "--yes")
    # A CI example sets the first, and the kubelet the second where a Service is named teardown.
    others = dict.fromkeys(("TEARDOWN_GIT_URL", "TEARDOWN_PORT", "TEARDOWN_RECIPE"), "x")

    cli(*command, env={"TEARDOWN_KEEP": "secret/x", **others}, expect=0)

    assert cluster.existing(*secrets) == secrets[:2]


def test_out_costs_no_file_and_a_failure_leaves_no_plan_to_apply(cluster, cli, tmp_path):
    saved = tmp_path / "plans" / "shop.plan"
    manifest = cluster.manifest(cluster.apply(m.secret("key", cluster.namespace())))
    objects = manifest.read_text()

    cli("plan", "-f", manifest, "--out", manifest, expect=2)
    assert manifest.read_text() == objects

    cli("plan", "-f", manifest, "--out", saved, expect=0)
    earlier = saved.read_text()
    for words, code in ((["ns/kube-system"], 3), (["ns/shop", "--no-such-option"], 2)):
        result = cli("plan", *words, "--out", saved, expect=code)
        (aside,) = saved.parent.iterdir()
        assert aside != saved and aside.read_text() == earlier and str(aside) in result.stderr
        aside.rename(saved)

    cli("plan", "secret/other", "--out", saved, expect=0)
    assert saved.read_text() != earlier


def test_a_kubeconfig_given_in_place_of_its_path_is_not_printed(cli, tmp_path):
    users = [{"name": "ci", "user": {"token": "s3cr3t"}}]
    text, report = json.dumps({"clusters": [{"name": "c"}] * 20, "users": users}), tmp_path / "xml"
    encoded = base64.b64encode(text.encode()).decode()

    for value, telling in ((text, "s3cr3t"), (encoded, encoded[-40:])):
        result = cli("apply", "ns/x", "-y", "--junit", report, env={"KUBECONFIG": value})
        assert result.code and "a file's contents" in result.stderr
        assert telling not in result.output + report.read_text()
