"""Calico's API server, which shows the objects of its CRDs in a second group, with other UIDs."""

from sandbox import manifests as m
from sandbox.aggregated import AggregatedApi
from sandbox.aggregated_kinds import Mirror

POLICY = "projectcalico.org/v3/NetworkPolicy"
POLICY_CRD = m.crd("crd.projectcalico.org", "NetworkPolicy", plural="networkpolicies")


def calico(sandbox, namespace):
    """Installs the CRD, and gives the API server, to be started. It runs in `namespace`."""
    sandbox.admin.apply(POLICY_CRD)
    policies = Mirror(
        POLICY, plural="networkpolicies", client=sandbox.admin, stored=POLICY_CRD, same_uid=False
    )
    return AggregatedApi(sandbox, namespace, [policies])
