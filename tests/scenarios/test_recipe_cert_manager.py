"""cert-manager, played by a stand-in: issued Secrets outlive it."""

from sandbox import manifests as m
from tests.stand_ins.cert_manager import CHALLENGE_FINALIZER, CertManager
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
    keep = ("--keep", "crd", "--instances")

    cli("apply", "--recipe", "cert-manager", *keep, "--yes", "--timeout=40s", expect=0)

    assert not cluster.get(product.controller)
    assert not cluster.list(product.certificate_crd)
    assert_left_alone(cluster, secrets)


def test_purge_removes_issued_secrets_with_consent(cluster, cli):
    product, secrets, _ = issue(cluster)
    consent = ("--purge", "--instances", "--allow", "managed-data")

    cli("apply", "--recipe", "cert-manager", *consent, "--yes", "--timeout=40s", expect=0)

    assert not cluster.existing(secrets, product.crds, product.controller)
