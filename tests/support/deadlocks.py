"""States that the cluster never leaves by itself."""

from sandbox import manifests as m
from sandbox import wait_until
from sandbox.objects import is_terminating, key_of


def deadlock_in_foreground(client, first, second):
    """Makes two live ConfigMaps own each other, with each waiting for the other to go.

    The collector breaks a cycle that it meets on its way down, so this one is closed only once
    both are being deleted. A dependent of its own holds each until then.
    """
    one, other = owners = [m.owner_reference(obj, block=True) for obj in (first, second)]
    namespace, held = key_of(first).namespace, ["example.org/pin"]
    pins = [
        m.config_map(f"{o['name']}-pin", namespace, owners=[o], finalizers=held) for o in owners
    ]
    client.apply(pins)
    for obj in (first, second):
        client.delete(obj, propagation="Foreground")
    wait_until(lambda: all(is_terminating(client.get(pin)) for pin in pins), "the collector")
    client.patch(first, {"metadata": {"ownerReferences": [other]}})
    client.patch(second, {"metadata": {"ownerReferences": [one]}})
    for pin in pins:
        client.patch(pin, {"metadata": {"finalizers": None}})


def stall_rollout(client, deployment, account):
    """Its new template names another account and never starts, so the old Pod goes on serving."""
    template = m.pod_template(deployment["metadata"]["name"], account=account, pull_error=True)
    change = {"metadata": template["metadata"], "spec": {"serviceAccountName": account}}
    live = client.patch(deployment, {"spec": {"template": change}})
    wait_until(lambda: "ImagePullBackOff" in str(client.pods(live)), "the rollout to stall")
    return live
