"""What is needed outlives what needs it, judged by the audit log."""

from sandbox import manifests as m

CONSENT = ("--allow", "foreign-instances", "--yes")


def test_operator_operand_and_children_go_in_order_and_a_rerun_finds_nothing(cluster, cli):
    tenant = cluster.namespace("tenant")
    before = cluster.inventory()
    dams = cluster.dams(cleanup=0.3, shutdown=0.3)
    sluices = dams.add_sluices(tenant, 3)
    keeper_pods = cluster.pods(dams.keeper)
    manifest = dams.write_manifest()

    cli("apply", "-f", manifest, *CONSENT, expect=0)

    assert cluster.inventory() == before
    audit = cluster.audit
    audit.assert_order(sluices, dams.dam, dams.keeper)
    audit.assert_order(sluices, dams.sluice_crd)
    audit.assert_order(dams.dam, dams.dam_crd)
    audit.assert_order(keeper_pods, [dams.keeper_rbac, dams.lease], dams.namespace)
    for sluice in sluices:
        cleared = audit.finalizer_removed(sluice, dams.sluice_finalizer)
        assert cleared.user == dams.gates_controller.user
    assert audit.finalizer_removed(dams.dam, dams.dam_finalizer).user == dams.keeper_controller.user
    for write in audit.writes():
        assert write.verb == "delete"
        assert write.request["preconditions"]["uid"]
        assert "gracePeriodSeconds" not in write.request

    audit.mark()
    again = cli("apply", "-f", manifest, *CONSENT, expect=0)
    assert "Nothing to remove" in again.stdout
    assert audit.writes() == []
    cli("apply", "-f", manifest, "--require-match", *CONSENT, expect=1)


def test_a_child_created_after_the_review_stops_the_operand(cluster, cli):
    dams = cluster.dams()
    tenant = cluster.namespace("tenant")
    (first,) = dams.add_sluices(tenant)
    # A second finalizer holds the first step open until the late child exists.
    hold = f"{cluster.group}/hold"
    cluster.add_finalizer(cluster.get(first), hold)

    run = cli.start("apply", "-f", dams.write_manifest(), *CONSENT)
    run.wait_for_output("started")
    (late,) = dams.add_sluices(tenant, ["late"])
    cluster.wait_until(lambda: cluster.get(first)["metadata"]["finalizers"] == [hold], "cleanup")
    cluster.remove_finalizer(cluster.get(first), hold)
    result = run.wait(expect=1)

    assert f"Sluice {tenant}/late appeared after the review" in " ".join(result.stderr.split())
    for spared in (late, dams.dam, dams.sluice_crd, dams.gates, dams.keeper, dams.namespace):
        assert cluster.audit.deletes(spared) == []


def test_finalized_instances_go_before_their_crd_and_controller(cluster, cli):
    ns = cluster.namespace()
    crd = m.crd(cluster.group, "Valve")
    rbac = m.rbac("op", ns, [m.rule(cluster.group, "valves")])
    operator = m.deployment("op", ns, account="op")
    valves = [m.obj(crd, f"v{n}", ns) for n in range(5)]
    finalizer = f"{cluster.group}/close"
    controller = cluster.controller(operator).finalize(crd, finalizer, delay=0.5).start()
    cluster.apply([crd, rbac, operator, valves])
    cluster.wait_finalizer(valves, finalizer)

    cli("apply", "-f", cluster.manifest(rbac, operator, crd, valves), "--yes", expect=0)

    cluster.audit.assert_order(valves, [crd, operator, rbac])
    assert {cluster.audit.finalizer_removed(v, finalizer).user for v in valves} == {controller.user}
    assert cluster.existing(crd, operator, *rbac) == []


def test_pods_get_their_time_and_keep_their_rbac_and_config(cluster, cli):
    ns = cluster.namespace()
    parts = [
        *m.rbac("web", ns, [m.rule("", "configmaps")]),
        m.secret("key", ns),
        m.config_map("settings", ns),
    ]
    web = m.deployment(
        "web", ns, 2, account="web", shutdown=4, secrets=["key"], config_maps=["settings"]
    )
    cluster.apply([parts, web])
    pods = cluster.wait_ready(web)

    cli("apply", "-f", cluster.manifest(parts, web), "--yes", expect=0)

    assert cluster.existing(*pods, *parts) == []
    cluster.audit.assert_order(pods, parts)
    for pod in pods:
        gone = cluster.audit.gone(pod)
        assert gone.user == "kubelet"
        assert gone.received - cluster.audit.delete_requested(pod).received >= 4


def test_a_pod_replaced_after_the_review_is_awaited_too(cluster, cli):
    ns = cluster.namespace()
    crd = m.crd(cluster.group, "Valve")
    hold = f"{cluster.group}/hold"
    valve = m.obj(crd, "v", ns, finalizers=[hold])
    rbac = m.rbac("op", ns, [m.rule(cluster.group, "valves")])
    operator = m.deployment("op", ns, account="op", shutdown=1)
    cluster.apply([crd, rbac, operator, valve])
    (reviewed,) = cluster.wait_ready(operator)

    run = cli.start("apply", "-f", cluster.manifest(rbac, operator, valve), "--yes")
    run.wait_for_output("started")
    cluster.delete(reviewed)
    cluster.wait_gone(reviewed)
    (replacement,) = cluster.wait_ready(operator)
    cluster.remove_finalizer(cluster.get(valve), hold)
    run.wait(expect=0)

    cluster.audit.assert_order(replacement, rbac)


def test_a_rerun_waits_for_pods_that_are_still_stopping(cluster, cli):
    ns = cluster.namespace()
    rbac = m.rbac("web", ns, [m.rule("", "configmaps")])
    web = m.deployment("web", ns, account="web", shutdown=4)
    cluster.apply([rbac, web])
    pods = cluster.wait_ready(web)
    cluster.delete(web)

    cli("apply", "-f", cluster.manifest(rbac, web), "--yes", expect=0)

    cluster.audit.assert_order(pods, rbac)


def test_declared_order_is_followed_and_an_impossible_one_is_refused(cluster, cli):
    ns = cluster.namespace()

    def declaring(name, annotations):
        return m.config_map(name, ns, annotations=annotations)

    def needs(name):
        return {"config.kubernetes.io/depends-on": f"/namespaces/{ns}/ConfigMap/{name}"}

    chains = [
        [declaring("z-app", needs("a-base")), m.config_map("a-base", ns)],
        [declaring(f"wave{n}", {"argocd.argoproj.io/sync-wave": n}) for n in ("2", "-1")],
        [
            declaring("early", {"kapp.k14s.io/change-rule": "delete before deleting db"}),
            declaring("db", {"kapp.k14s.io/change-group": "db"}),
        ],
    ]
    loop = [declaring("hen", needs("egg")), declaring("egg", needs("hen"))]
    cluster.apply([chains, loop])

    refused = cli("apply", "-f", cluster.manifest(loop), "--yes", expect=3)
    assert "hen" in refused.stdout and "egg" in refused.stdout and "→" in refused.stdout
    assert cluster.audit.writes() == []

    cli("apply", "-f", cluster.manifest(chains), "--yes", expect=0)
    for chain in chains:
        cluster.audit.assert_order(*chain)
