"""Ways in which webhooks, APIServices, converters and policies have spoilt a removal."""

from sandbox import manifests as m
from sandbox.objects import is_terminating
from tests.support.operators import MANAGE, operator
from tests.support.plans import plan

ADMISSION = "admissionregistration.k8s.io"


def test_crd_that_stays_needs_its_converter(cluster, cli):
    home = cluster.namespace()
    workload, service = m.deployment("converter", home), m.service("converter", home)
    cluster.apply([workload, service])
    cluster.wait_ready(workload)
    converter = cluster.conversion_webhook(service, workload)
    crd = m.crd(cluster.group, "Ledger", versions=("v1", "v2"), conversion=converter.client_config)
    cluster.apply([crd, m.obj(crd, "old", home)])
    name = f"CustomResourceDefinition/ledgers.{cluster.group}"

    kept = plan(cli, "-f", cluster.manifest(crd, workload, service), "--keep", "crd", expect=3)
    assert kept.risks == {"in-use": [["Service/converter", name]]}
    backend_only = plan(cli, "deploy/converter", "-n", home, expect=3)
    assert backend_only.risks == {"in-use": [["Deployment/converter", name]]}

    cli("apply", "-f", cluster.manifest(workload, service), "--allow=in-use", "--yes", expect=0)
    assert cluster.get(crd)["spec"]["conversion"]["strategy"] == "Webhook"


def test_registrations_made_at_run_time_go_before_their_backend(cluster, cli):
    home, finalizer = cluster.namespace(), f"{cluster.group}/stop"
    crd = m.crd(cluster.group, "Platform")
    parts, workload = operator(home, [m.rule(cluster.group, "platforms")])
    service, platform = m.service("operator", home), m.obj(crd, "main", home)
    cluster.apply([crd, parts, service, platform])
    cluster.controller(workload).finalize(crd, finalizer, delay=0.3).start()
    cluster.wait_finalizer(platform, finalizer)
    config = cluster.admission_webhook(service, workload, lambda _: None).client_config
    matched = (config, cluster.group, "platforms", "UPDATE DELETE")
    registrations = [
        m.webhook_configuration(cluster.name("check"), *matched),
        m.webhook_configuration(cluster.name("default"), *matched, mutating=True),
        m.api_service(f"console.{cluster.group}", m.service("operator", home, port=9443)),
    ]
    elsewhere = m.client_config(m.service("operator", "default"))
    theirs = m.webhook_configuration(cluster.name("theirs"), elsewhere, cluster.group, "others")
    cluster.apply([registrations, theirs], manager="operator")

    cli("apply", "-f", cluster.manifest(crd, parts, service, platform), "--yes", expect=0)

    cluster.audit.assert_order(registrations, [service, workload])
    cluster.audit.assert_order(platform, registrations[:2])
    assert cluster.get(theirs)


def test_webhook_that_its_controller_recreates_stays_gone(cluster, cli):
    """The recreated webhook fails closed on what is deleted after its backend has stopped."""
    home = cluster.namespace()
    rules = [m.rule(ADMISSION, "validatingwebhookconfigurations", MANAGE)]
    parts, workload = operator(home, rules, shutdown=1, config_maps=["settings"])
    service, settings = m.service("operator", home), m.config_map("settings", home)
    cluster.apply([parts, service, settings])
    config = cluster.admission_webhook(service, workload, lambda _: None).client_config
    webhook = m.webhook_configuration(cluster.name("all"), config, "", "configmaps", namespace=home)
    controller = cluster.controller(workload)
    controller.every(0.1, lambda process: process.get(webhook) or process.apply(webhook)).start()
    cluster.wait_until(lambda: cluster.get(webhook))

    cli("apply", "-f", cluster.manifest(parts, service, settings), "--yes", expect=0)

    made = [e for e in cluster.audit.history(webhook) if e.code == 201]
    assert made[-1].received > cluster.audit.delete_requested(webhook).received
    assert not cluster.existing(webhook, parts, service, settings)


def test_pods_with_an_injected_sidecar_use_its_control_plane(cluster, cli):
    home, meshed = cluster.namespace("mesh"), cluster.namespace("meshed")
    plain = cluster.namespace("plain")
    workload, service = m.deployment("control", home), m.service("control", home)
    cluster.apply([workload, service])
    cluster.wait_ready(workload)
    address = {"name": "CONTROL", "value": f"https://control.{home}.svc.cluster.local:8443"}
    proxy = {"name": "proxy", "image": "example.invalid/proxy", "env": [address]}
    patch = [{"op": "add", "path": "/spec/containers/-", "value": proxy}]
    config = cluster.admission_webhook(service, workload, lambda _: patch).client_config
    injector = m.webhook_configuration(
        cluster.name("inject"), config, "", "pods", "CREATE", mutating=True, namespace=meshed
    )
    early, app = m.deployment("early", meshed), m.deployment("shop", meshed)
    cluster.wait_ready(cluster.apply(early))
    cluster.wait_ready(cluster.apply(m.deployment("blog", plain)))
    cluster.apply(injector)

    def injects():
        path = f"/api/v1/namespaces/{meshed}/pods"
        made = cluster.api.request("POST", path, m.pod("probe", meshed), query={"dryRun": "All"})
        return made["spec"]["containers"][1:]

    cluster.wait_until(injects)
    cluster.wait_ready(cluster.apply(app))

    refused = plan(cli, "-f", cluster.manifest(workload, service, injector), expect=3)
    assert refused.risks == {"in-use": [["Service/control", "Deployment/shop"]]}


def test_admission_policy_in_the_target_still_guards(cluster, cli):
    home, name = cluster.namespace(), cluster.name("confirm")
    crd = m.crd(cluster.group, "Vault")
    vault = m.obj(crd, "main", home, annotations={"confirm": "no"})
    parameters = m.config_map("word", home, {"word": "yes"})
    rule = {"apiGroups": [cluster.group], "apiVersions": ["*"], "resources": ["vaults"]}
    check = "oldObject.metadata.annotations.confirm == params.data.word"
    policy_spec = {
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "matchConstraints": {"resourceRules": [rule | {"operations": ["DELETE"]}]},
        "validations": [{"expression": check, "message": "annotate it to confirm"}],
    }
    binding_spec = {
        "policyName": name,
        "validationActions": ["Deny"],
        "paramRef": {"name": "word", "namespace": home, "parameterNotFoundAction": "Allow"},
    }
    guard = [
        m.obj("ValidatingAdmissionPolicy", name, spec=policy_spec),
        m.obj("ValidatingAdmissionPolicyBinding", name, spec=binding_spec),
        parameters,
    ]
    cluster.apply([crd, vault, guard])
    cluster.wait_until(lambda: "to confirm" in str(cluster.delete_error(vault)))
    target = ("-f", cluster.manifest(crd, vault, guard))

    assert "annotate it to confirm" in cli("apply", *target, "--dry-run=server", expect=1).output
    assert not cluster.audit.writes()
    assert "annotate it to confirm" in cli("apply", *target, "--yes", expect=1).output
    assert [is_terminating(obj) for obj in cluster.existing(crd, vault, guard)] == [False] * 5

    cluster.patch(vault, {"metadata": {"annotations": {"confirm": "yes"}}})
    cli("apply", *target, "--yes", expect=0)
    assert not cluster.existing(crd, guard)
