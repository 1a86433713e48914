"""`--backup` saves what kubectl can restore, or nothing is deleted."""

import shlex
import stat

from sandbox import manifests as m
from tests.support.faults import relayed
from tests.support.volumes import bound_claim


def essence(obj):
    spec = {k: v for k, v in obj.get("spec", {}).items() if not k.startswith("clusterIP")}
    fields = {k: v for k, v in obj.items() if k not in ("metadata", "status")}
    return fields | {"spec": spec, "labels": obj["metadata"].get("labels")}


def test_a_backup_is_restored_with_kubectl_and_matches(cluster, cli, tmp_path):
    ns, folder = cluster.namespace(), tmp_path / "backup"
    crd = m.crd(cluster.group, "Vault")
    _, vault = cluster.apply([crd, m.obj(crd, "main", ns, spec={"size": 3, "mode": "no"})])
    web, job = m.deployment("web", ns, account="web"), m.job("serve", ns, exit_after=600)
    finished, claim = m.job("migrate", ns), bound_claim(cluster, ns, "data", "Retain")
    parts = [
        m.secret("generated", ns, {"password": "s3cr3t"}, owners=[vault]),
        *(m.config_map(f"c{n}", ns, {"n": f"0{n}"}, labels={"a": "b"}) for n in range(12)),
        *m.rbac("web", ns, [m.rule("", "secrets")], cluster_wide=False),
        m.service("web", ns),
        web,
    ]
    cluster.apply([parts, job, finished])
    cluster.wait_until(lambda: cluster.get(finished)["status"].get("completionTime"), "the Job")
    cluster.wait_until(lambda: cluster.get(claim)["status"]["phase"] == "Bound", "the claim")
    cluster.wait_ready(web)
    saved = [m.namespace(ns), crd, vault, *parts]
    before = [essence(obj) for obj in cluster.existing(*saved)]
    command = ("apply", f"ns/{ns}", "--api-group", cluster.group, "--backup", folder, "--yes")

    cli(*command, "--dry-run", expect=0)
    assert not folder.exists()
    result = cli(*command, expect=0)
    cli(*command, expect=0)

    assert "s3cr3t" not in result.output
    assert {stat.S_IMODE(p.stat().st_mode) for p in (folder, *folder.iterdir())} == {0o700, 0o600}
    for line in result.stderr.splitlines():
        if "$ kubectl" in line:
            cluster.kubectl(*shlex.split(line.partition("$ kubectl")[2]))
    assert [essence(obj) for obj in cluster.existing(*saved)] == before
    assert len(cluster.wait_ready(web)) == 1
    assert cluster.get(job) and not cluster.get(finished)
    cluster.wait_until(lambda: cluster.get(claim)["status"]["phase"] == "Bound", "the claim")
    assert "ownerReferences" not in cluster.get(parts[0])["metadata"]


def test_nothing_is_deleted_if_saving_fails(cluster, cli, tmp_path):
    ns = cluster.namespace()
    cluster.apply(m.secret("key", ns))
    (tmp_path / "file").touch()
    command = ("apply", "secret/key", "-n", ns, "--yes", "--backup")

    assert "backup" in cli(*command, tmp_path / "file" / "below", expect=3).stderr
    with relayed(cluster, lambda r: 403 if r.path.endswith("/secrets/key") else None) as (
        config,
        _,
    ):
        assert "backup" in cli(*command, tmp_path / "new", kubeconfig=config, expect=3).stderr

    assert cluster.audit.writes() == []
