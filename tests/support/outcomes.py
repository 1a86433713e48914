"""Runs `apply`, and judges what it left by the cluster's state."""

import json

from sandbox.objects import flatten, is_terminating, key_of, ref

RUN = ("--yes", "--timeout=30s")


def summary(result):
    return json.loads(result.stdout.splitlines()[-1])


def refusals(cluster, cli, *args, user="tester", **options):
    """Insists on exit 3 with nothing written, and gives the names of the risks."""
    audit = cluster.audit.from_now()
    result = cli("apply", *args, *RUN, "-o", "json", expect=3, **options)
    assert audit.writes(user) == []
    return {risk["name"] for risk in summary(result).get("refusals", ())}


def assert_intact(cluster, *objs):
    """Each exists, and neither is being deleted nor waits for the collector."""
    lost = [key_of(obj) for obj in flatten(objs) if not _lives(cluster, obj)]
    assert not lost, f"Gone or going: {', '.join(f'{key.kind}/{key.name}' for key in lost)}"


def _lives(cluster, obj):
    if not (live := cluster.get(obj)) or is_terminating(live):
        return False
    meta = live["metadata"]
    owners = [
        ref(f"{owner['apiVersion']}/{owner['kind']}", owner["name"], meta.get("namespace"))
        for owner in meta.get("ownerReferences", ())
    ]
    return not owners or any(_lives(cluster, owner) for owner in owners)
