"""Who made an object."""

from teardown.model import conventions, kinds
from teardown.model.objects import Obj
from teardown.model.refs import Ref


def is_namespace_default(ref: Ref) -> bool:
    return (ref.kind, ref.name) in conventions.NAMESPACE_DEFAULTS


def is_cluster_made(obj: Obj) -> bool:
    """Made, and removed, by the cluster itself. It never appears in a plan."""
    if obj.ref.gk == kinds.ENDPOINTS:
        return all(writer.manager in conventions.CLUSTER_MANAGERS for writer in obj.writers)
    if obj.ref.gk == kinds.ENDPOINT_SLICE:
        return any(owner.gk == kinds.ENDPOINTS for owner in obj.owners)
    return is_namespace_default(obj.ref)
