"""cert-manager, played by a stand-in: issued Secrets outlive it."""

from sandbox import manifests as m
from tests.stand_ins.cert_manager import CHALLENGE_FINALIZER, CertManager
from tests.support.charts import Release
from tests.support.plans import plan


def issue(cluster):
    """One Certificate by hand, one for an Ingress, and a Challenge under way."""
    product, shop = CertManager(cluster).install(), cluster.namespace("shop")
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    spec = {"defaultBackend": backend, "tls": [{"secretName": "web"}]}
    challenge = m.obj(product.challenge_crd, "pending", shop)
    ingress = m.obj("Ingress", "web", shop, spec=spec)
    cluster.apply([product.certificate("api", shop), ingress, challenge])
    secrets = [m.secret(name, shop) for name in ("api", "web")]
    cluster.wait_until(lambda: len(cluster.existing(secrets)) == 2, "the Secrets")
    cluster.wait_finalizer(challenge, CHALLENGE_FINALIZER)
    return product, secrets, challenge


def assert_left_alone(cluster, secrets):
    for secret in secrets:
        assert not cluster.audit.deletes(secret)
        assert not cluster.get(secret)["metadata"].get("ownerReferences")


def test_issued_secrets_stay_unless_purged(cluster, cli):
    product, secrets, challenge = issue(cluster)
    target = ("-f", cluster.manifest(product.manifest[1:]), "--instances")

    assert {"Secret/api", "Secret/web"} <= plan(cli, *target, "--no-recipes").removes
    doomed = plan(cli, *target, "--purge", expect=3).risks["managed-data"]
    assert {chain[-1] for chain in doomed} == {"Secret/api", "Secret/web"}
    alone = plan(cli, "certificate/api", "-n", challenge["metadata"]["namespace"])
    assert alone.removes == {"Certificate/api", "Secret/api"}

    cli("apply", *target, "--yes", "--timeout=40s", expect=0)

    assert not cluster.existing(product.manifest[1:])
    assert_left_alone(cluster, secrets)
    assert cluster.audit.finalizer_removed(challenge, CHALLENGE_FINALIZER).user != "tester"


def test_an_ingress_cannot_get_its_secret_adopted_again_where_the_crds_stay(cluster, cli):
    product, secrets, _ = issue(cluster)
    # As a subchart with an alias, in a release of another name.
    labels = product.controller["metadata"]["labels"]
    labels |= {"app.kubernetes.io/name": "certmanager", "app.kubernetes.io/instance": "platform"}
    release = Release(cluster, "platform", product.namespace)
    release.install(product.manifest[1:], "--take-ownership")
    keep = ("--keep", "crd", "--instances")
    refusal = cli("plan", "--recipe", "cert-manager", "--instances", expect=3).stdout
    assert "does not select Deployment" in refusal
    assert f"--release {product.namespace}/platform" in refusal

    cli("apply", *release.target, *keep, "--yes", "--timeout=40s", expect=0)

    assert not cluster.get(product.controller)
    assert not cluster.list(product.certificate_crd)
    assert_left_alone(cluster, secrets)


def test_purge_removes_issued_secrets_with_consent_unless_they_are_kept(cluster, cli):
    product, (api, web), _ = issue(cluster)
    target = ("--recipe", "cert-manager", "--purge", "--instances")
    assert "--keep secret/web" in cli("plan", *target, expect=3).stdout
    consent = ("--keep", "secret/web", "--allow", "managed-data")

    cli("apply", *target, *consent, "--yes", "--timeout=40s", expect=0)

    assert not cluster.existing(api, product.crds, product.controller)
    assert_left_alone(cluster, [web])
