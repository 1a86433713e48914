"""HNC deletes a subnamespace when its anchor goes, unless the anchors' CRD is going too."""

from pathlib import Path

import pytest
import yaml

from sandbox import manifests as m
from sandbox.objects import is_terminating, ref
from tests.stand_ins.hnc import ANCHOR, GROUP, Hnc, own_manifest
from tests.support.plans import plan
from tests.support.recipes import flowing, kill_after_each_write, scale_to_nothing

UPSTREAM = Path(__file__).parents[3] / "shared/manifests/hnc/install.yaml"
CONSENT = ("--allow", "foreign-instances")


class Tree:
    """A root with a subnamespace, one below that, and an ordinary child. All inherit a Role."""

    def __init__(self, cluster, manifest=None):
        self._cluster = cluster
        self.manifest = manifest or own_manifest(cluster.namespace("hnc"))
        self.file = cluster.manifest(self.manifest)
        self.hnc = hnc = Hnc(cluster, self.manifest)
        self.root, self.ordinary = cluster.namespace("root"), cluster.namespace("ordinary")
        cluster.apply(m.role("reader", [], self.root))
        self.child = hnc.add_subnamespace(self.root, "child")
        self.leaf = hnc.add_subnamespace(self.child, "leaf")
        hnc.adopt(self.root, self.ordinary)

    def assert_intact(self):
        for name in (self.child, self.leaf, self.ordinary):
            assert not is_terminating(self._cluster.get(m.namespace(name)))
            assert self._cluster.get(ref("Role", "reader", name))


@pytest.mark.skipif(not UPSTREAM.exists(), reason="needs HNC's manifest beside the checkout")
def test_the_plain_upstream_manifest_keeps_subnamespaces(cluster, cli):
    tree = Tree(cluster, [obj for obj in yaml.safe_load_all(UPSTREAM.read_text()) if obj])
    by_manifest = plan(cli, "-f", UPSTREAM, *CONSENT)
    assert plan(cli, "--recipe", "hnc", *CONSENT).removes == by_manifest.removes

    result = cli("apply", "-f", UPSTREAM, *CONSENT, "--yes", expect=0)

    assert "hnc (preserving route)" in result.stdout
    tree.assert_intact()
    assert not cluster.existing(tree.manifest)


def test_crds_go_first_however_often_the_run_is_killed(cluster, cli):
    tree = Tree(cluster)
    owner = cluster.apply(m.config_map("bundle", tree.root))
    anchor = ref(ANCHOR, tree.child, tree.root)
    cluster.patch(anchor, {"metadata": {"ownerReferences": [m.owner_reference(owner)]}})
    files = ("-f", tree.file, "-f", cluster.manifest(m.config_map("bundle", tree.root)))

    kill_after_each_write(cli, cluster, "apply", *files, *CONSENT, "--yes", kills=2)

    tree.assert_intact()
    assert not cluster.existing(tree.manifest, owner, anchor)
    assert not [e for e in cluster.audit.writes() if e.resource == "subnamespaceanchors"]
    released = cluster.audit.finalizer_removed(anchor, GROUP)
    assert released.received < cluster.audit.delete_requested(owner).received


def test_the_generic_order_destroys_a_subnamespace(cluster, cli):
    tree = Tree(cluster)

    cli.start("apply", "-f", tree.file, *CONSENT, "--no-recipes", "--yes")

    cluster.wait_until(lambda: cluster.audit.deletes(m.namespace(tree.leaf)), timeout=60)
    assert cluster.audit.delete_requested(m.namespace(tree.leaf)).user == tree.hnc.controller.user


def test_destroying_a_subnamespace_takes_consent(cluster, cli):
    tree = Tree(cluster)
    anchor = (f"subnamespaceanchor/{tree.leaf}", "-n", tree.child)
    for target in (
        anchor,
        [f"ns/{tree.child}"],
        ["-f", tree.file, "--keep", "crds", "--instances"],
    ):
        doomed = {chain[-1] for chain in plan(cli, *target, expect=3).risks["managed-data"]}
        assert f"Namespace/{tree.leaf}" in doomed
    assert plan(cli, *anchor, "--allow", "managed-data").removes == {
        f"SubnamespaceAnchor/{tree.leaf}"
    }
    purge = ("apply", "-f", tree.file, "--purge", *CONSENT, "--yes")
    assert "destroys 2 Namespaces" in flowing(cli(*purge, expect=3))
    assert not cluster.audit.writes()

    cli(*purge, "--allow", "managed-data", expect=0)

    assert not cluster.existing(tree.manifest, m.namespace(tree.child), m.namespace(tree.leaf))
    assert cluster.get(ref("Role", "reader", tree.ordinary))


def test_a_child_namespace_takes_its_guarded_copies_along(cluster, cli):
    tree = Tree(cluster)

    cli("apply", f"ns/{tree.ordinary}", "--allow", "managed-data", "--yes", expect=0)

    assert cluster.audit.writes()[0].resource == "namespaces"
    assert not cluster.get(m.namespace(tree.ordinary))
    assert cluster.get(ref("Role", "reader", tree.leaf))


def test_a_dead_controller_is_explained_before_any_write(cluster, cli):
    tree = Tree(cluster)
    scale_to_nothing(cluster, tree.hnc.deployment)
    command = ("apply", "-f", tree.file, *CONSENT, "--yes")

    refusal = flowing(cli(*command, expect=3))

    assert "hnc-controller-manager for 2 HierarchyConfigurations, 2 SubnamespaceAnchors" in refusal
    assert "not running" in refusal
    assert not cluster.audit.writes()
    cli(*command, "--strip-finalizers", "--stale-after", "0.5s", expect=0)
    tree.assert_intact()
