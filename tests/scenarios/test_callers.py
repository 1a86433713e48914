"""Callers inside their own target, limited users, and writers outside the plan."""

from sandbox import manifests as m


def test_a_job_inside_its_own_target_removes_everything_and_exits_0(cluster, cli):
    tenant = cluster.namespace("tenant")
    before = cluster.inventory()
    dams = cluster.dams()
    sluices = dams.add_sluices(tenant)
    access = m.rbac("uninstall", dams.name, [m.rule("*", "*", "*")])
    job = m.job("uninstall", dams.name, account="uninstall", exit_after=600)
    cluster.apply([access, job])
    (pod,) = cluster.wait_ready(job)
    inside = cluster.kubeconfig(token=cluster.token(access[0], pod=pod))
    manifest = cluster.manifest(dams.manifest, access)

    result = cli(
        "apply", "-f", manifest, "--allow", "foreign-instances", "-y", kubeconfig=inside, expect=0
    )

    assert "unverified" in result.stdout
    cluster.wait_gone(dams.namespace, *access)
    assert cluster.inventory() == before
    cluster.audit.assert_order(sluices, dams.dam, dams.keeper, access[2])


def test_a_user_with_edit_removes_their_own_application(cluster, cli):
    ns, user = cluster.namespace(), cluster.name("dev")
    labels = {"part-of": "shop"}
    app = [
        m.service_account("shop", ns, labels=labels),
        m.secret("key", ns, labels=labels),
        m.service("shop", ns, labels=labels),
        m.deployment("shop", ns, account="shop", secrets=["key"], shutdown=0.5, labels=labels),
    ]
    cluster.apply(m.binding("edit", "edit", user, ns))
    limited = cluster.kubeconfig(user, namespace=ns)

    for target in (("-f", cluster.manifest(app)), ("-l", "part-of=shop")):
        cluster.apply(app)
        pods = cluster.wait_ready(app[-1])
        cluster.audit.mark()
        result = cli("apply", *target, "--yes", kubeconfig=limited, expect=0)
        assert cluster.existing(*app, *pods) == []
        cluster.audit.assert_order(pods, app[:2])

    assert "roles.rbac" in result.stdout  # Among the kinds that could not be searched.


def test_missing_permissions_are_listed_before_the_first_write(cluster, cli):
    ns, user = cluster.namespace(), cluster.name("dev")
    rules = [m.rule("", "secrets services", "get list"), m.rule("", "configmaps", "get delete")]
    role = m.role("partial", rules, ns)
    objects = [m.config_map("c", ns), m.secret("s", ns), m.service("web", ns)]
    cluster.apply([role, m.binding("partial", role, user, ns), objects, m.deployment("web", ns, 0)])
    acting = ("--as", user, "-n", ns, "--yes")

    text = " ".join(cli("apply", "-f", cluster.manifest(objects), *acting, expect=3).stdout.split())
    assert f"delete secrets in {ns}" in text and f"delete services in {ns}" in text
    assert "delete configmaps" not in text
    # What cannot be read is not gone.
    assert "Cannot tell whether" in cli("apply", "deploy/web", *acting, expect=1).stderr
    assert all(cluster.audit.deletes(obj) == [] for obj in objects)

    cli("apply", "cm/c", *acting, expect=0)
    assert cluster.get(objects[0]) is None


def test_an_object_that_something_outside_restores_fails_the_run_and_names_the_writer(cluster, cli):
    ns = cluster.namespace()
    restorer = m.deployment("restorer", ns, account="restorer")
    restored = m.config_map("restored", ns)
    controller = cluster.controller(restorer, "drift-fixer")
    controller.every(0.1, lambda client: client.get(restored) or client.apply(restored)).start()
    cluster.apply([m.rbac("restorer", ns, [m.rule("", "configmaps", "*")]), restorer])
    cluster.wait_until(lambda: cluster.get(restored), "the object")

    result = cli("apply", "cm/restored", "-n", ns, "--yes", expect=1)

    assert "written by drift-fixer" in result.stderr
    assert len(cluster.audit.writes()) == 1

    cli("apply", "cm/restored", "deploy/restorer", "-n", ns, "--yes", expect=0)
    assert cluster.existing(restored, restorer) == []
