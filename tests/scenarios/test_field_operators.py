"""Ways in which removing an operator has gone wrong for its resources."""

from sandbox import manifests as m
from sandbox.objects import finalizers_of, is_terminating
from tests.support.operators import MANAGE, operator
from tests.support.plans import plan


def test_shared_homes_are_refused_and_then_kept(cluster, cli):
    home, tenant = cluster.namespace("op"), cluster.namespace("tenant")
    crd = m.crd(cluster.group, "Permit")
    parts, workload = operator(home, [m.rule(cluster.group, "permits")])
    outsiders = [m.obj(crd, "theirs", tenant), m.deployment("lodger", home)]
    cluster.apply([crd, parts, outsiders])
    cluster.wait_ready(workload)
    manifest = cluster.manifest(m.namespace(home), crd, parts)

    risks = plan(cli, "-f", manifest, expect=3).risks
    assert [chain[-1] for chain in risks["foreign-instances"]] == ["Permit/theirs"]
    assert [chain[-1] for chain in risks["foreign-contents"]] == ["Deployment/lodger"]

    cli("apply", "-f", manifest, "--keep", "crd", "--keep", f"ns/{home}", "--yes", expect=0)
    assert not cluster.existing(parts)
    kept = cluster.existing(outsiders, crd, m.namespace(home))
    assert len(kept) == 4
    assert not any(map(is_terminating, kept))


def test_finalized_objects_made_separately_go_before_their_controller(cluster, cli):
    home, finalizer = cluster.namespace(), f"{cluster.group}/drain"
    crd = m.crd(cluster.group, "Mesh", plural="meshes")
    rules = [m.rule(cluster.group, "meshes"), m.rule("networking.k8s.io", "ingresses")]
    parts, workload = operator(home, rules)
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    ingress = m.obj("Ingress", "web", home, spec={"defaultBackend": backend})
    mesh = m.obj(crd, "main", home)
    cluster.apply([crd, parts, mesh, ingress])
    controller = cluster.controller(workload).finalize(crd, finalizer, delay=0.3)
    controller.finalize("Ingress", finalizer, delay=0.6, namespace=home).start()
    cluster.wait_finalizer([mesh, ingress], finalizer)
    target = ("-f", cluster.manifest(parts), "-f", cluster.manifest(ingress))

    assert [chain[-1] for chain in plan(cli, *target, expect=3).risks["stranded"]] == ["Mesh/main"]
    cli("apply", *target, "--instances", "--yes", expect=0)

    cluster.audit.assert_order([mesh, ingress], workload)
    assert cluster.get(crd)


def test_finalizer_left_on_another_products_object_is_cleared_on_request(cluster, cli):
    home, other = cluster.namespace("op"), cluster.namespace("other")
    ours, theirs = f"{cluster.group}/track", "other.example.net/hold"
    rules = [m.rule("rbac.authorization.k8s.io", "rolebindings"), m.rule(cluster.group, "fleets")]
    parts, workload = operator(home, rules, shutdown=0.3)
    binding = m.binding("viewers", "view", "someone", other)
    cluster.apply([parts, binding])
    cluster.controller(workload).finalize("RoleBinding", ours, namespace=other).start()
    cluster.wait_finalizer(binding, ours)
    cluster.add_finalizer(cluster.get(binding), theirs)
    (pod,) = cluster.wait_ready(workload)
    target = ("-f", cluster.manifest(parts))

    assert plan(cli, *target, expect=3).risks["stranded"][0][-1] == "RoleBinding/viewers"
    cli("apply", *target, "--allow", "stranded", "--strip-finalizers", "--yes", expect=0)

    live = cluster.get(binding)
    assert (finalizers_of(live), is_terminating(live)) == ([theirs], False)
    cleared = cluster.audit.finalizer_removed(binding, ours)
    assert cleared.received > cluster.audit.gone(pod).received


def test_generated_crds_are_emptied_before_their_template_and_controller(cluster, cli):
    home, finalizer = cluster.namespace(), f"{cluster.group}/unload"
    made = f"rules.{cluster.group}"
    templates = m.crd(cluster.group, "Template", namespaced=False)
    rules = [
        m.rule(cluster.group, "templates"),
        m.rule(made, "*"),
        m.rule("apiextensions.k8s.io", "customresourcedefinitions", MANAGE),
    ]
    parts, workload = operator(home, rules)
    _, *_, template = cluster.apply([templates, parts, m.obj(templates, "quota")])
    generated = m.crd(made, "Quota", namespaced=False, owners=[template])
    unowned = m.crd(made, "Report")
    cluster.apply([generated, unowned], manager="operator")
    quota = cluster.apply(m.obj(generated, "strict"))
    controller = cluster.controller(workload).finalize(templates, finalizer)
    controller.finalize(generated, finalizer, delay=0.3).start()
    cluster.wait_finalizer([template, quota], finalizer)
    target = ("-f", cluster.manifest(templates, parts, m.obj(templates, "quota")))

    refused = plan(cli, *target, expect=3)
    chain = ["Template/quota", f"CustomResourceDefinition/quotas.{made}", "Quota/strict"]
    assert refused.risks == {"foreign-instances": [chain]}
    assert any(f"crd/reports.{made}" in note for note in refused.document["notes"])
    cli("apply", *target, "--allow", "foreign-instances", "--yes", expect=0)

    cluster.audit.assert_order(quota, template, workload)
    assert not cluster.existing(generated, templates)
    assert cluster.get(unowned)


def test_namespace_stays_open_and_references_resolve_until_cleanup_ends(cluster, cli):
    """The cleanup follows plain and structured references to a Secret, and starts a Job."""
    home, tenant = cluster.namespace("op"), cluster.namespace("tenant")
    finalizer = f"{cluster.group}/release"
    buckets, projects = m.crd(cluster.group, "Bucket"), m.crd(cluster.group, "Project")
    configs = m.crd(cluster.group, "ProviderConfig")
    rules = [m.rule(cluster.group, "*"), m.rule("", "secrets"), m.rule("batch", "jobs", MANAGE)]
    parts, workload = operator(home, rules)
    spec = {"providerConfigRef": {"name": "cloud"}, "project": "shop"}
    bucket, project = m.obj(buckets, "photos", tenant, spec=spec), m.obj(projects, "shop", tenant)
    config = m.obj(configs, "cloud", tenant, spec={"credentials": {"secretRef": {"name": "key"}}})
    key = m.secret("key", tenant)
    cluster.apply([buckets, projects, configs, parts, bucket, project, config, key])

    def clean_up(process, obj):
        if len(process.existing(project, config, key)) < 3:
            return False
        job = process.apply(m.job("sweep", tenant, exit_after=0.3, owners=[obj]))
        return bool(job.get("status", {}).get("succeeded"))

    controller = cluster.controller(workload)
    controller.finalize(buckets, finalizer, delay=0.3, on_cleanup=clean_up).start()
    cluster.wait_finalizer(bucket, finalizer)

    cli("apply", f"ns/{tenant}", "--yes", "--timeout", "60s", expect=0)

    cluster.audit.assert_order(bucket, config, key, m.namespace(tenant))
    cluster.audit.assert_order(bucket, project)


def test_cleanup_keeps_what_no_field_or_mount_names(cluster, cli):
    home, finalizer = cluster.namespace(), f"{cluster.group}/wipe"
    stores, pools = m.crd(cluster.group, "Store"), m.crd(cluster.group, "Pool")
    rules = [m.rule(cluster.group, "*"), m.rule("", "configmaps"), m.rule("batch", "jobs", MANAGE)]
    parts, workload = operator(home, rules)
    equipment = [
        pools,
        m.config_map("settings", home),
        m.rbac("wiper", home, [m.rule("", "nodes", "get")]),
        m.obj("NetworkPolicy", "egress", home, spec={"podSelector": {}}),
    ]
    store = m.obj(stores, "main", home)
    cluster.apply([stores, parts, equipment, store])
    cluster.controller(workload).finalize(stores, finalizer, delay=0.5).start()
    cluster.wait_finalizer(store, finalizer)

    cli("apply", "-f", cluster.manifest(equipment, stores, parts, store), "--yes", expect=0)

    cluster.audit.assert_order(store, equipment)


def test_controller_deletes_its_children_in_its_own_sequence(cluster, cli):
    home, finalizer = cluster.namespace(), f"{cluster.group}/unwind"
    sites, machines, networks = (m.crd(cluster.group, k) for k in ("Site", "Machine", "Network"))
    parts, workload = operator(home, [m.rule(cluster.group, "*", MANAGE)])
    site = m.obj(sites, "east", home, spec={"infrastructureRef": {"name": "lan"}})
    *_, live = cluster.apply([sites, machines, networks, parts, site])
    owned = {"owners": [m.owner_reference(live, block=True)], "spec": {"siteName": "east"}}
    sequence = [m.obj(machines, "worker", home, **owned), m.obj(networks, "lan", home, **owned)]
    cluster.apply(sequence)

    def delete_next(process, _site):
        left = process.existing(sequence)
        if left and not is_terminating(left[0]):
            process.delete(left[0])
        return not left

    controller = cluster.controller(workload).finalize(sites, finalizer, on_cleanup=delete_next)
    controller.finalize(machines, finalizer, delay=0.3).finalize(networks, finalizer).start()
    cluster.wait_finalizer([site, sequence], finalizer)

    manifest = cluster.manifest(sites, machines, networks, parts, site, sequence)
    cli("apply", "-f", manifest, "--yes", expect=0)

    cluster.audit.assert_order(*sequence, workload)
    assert {cluster.audit.delete_requested(child).user for child in sequence} == {controller.user}
    assert cluster.audit.delete_requested(site).request["propagationPolicy"] == "Background"


def test_more_objects_than_a_page_holds(cluster, cli):
    home, crd = cluster.namespace(), m.crd(cluster.group, "Record")
    cluster.apply([crd, [m.obj(crd, f"r{number}", home) for number in range(1100)]])

    result = cli("apply", "--api-group", cluster.group, "--instances", "--yes", expect=0)

    requests = cluster.audit.entries(user="tester", resource="records")
    assert any("continue=" in entry.uri for entry in requests if entry.verb == "list")
    deletes = [entry for entry in requests if entry.is_write]
    assert len({entry.name for entry in deletes if entry.took_effect}) == 1100
    assert {entry.verb for entry in deletes} == {"delete"}
    assert "Record ×1,100" in result.stdout
    assert len(result.stdout.splitlines()) < 12
    assert not cluster.get(crd)
