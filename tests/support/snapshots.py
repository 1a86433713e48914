"""Small snapshots for testing the planner with no cluster."""

from functools import partial

from teardown.model import kinds
from teardown.model.kinds import Catalog, Kind
from teardown.model.objects import Obj, Owner, Writer
from teardown.model.refs import Ref
from teardown.model.request import Options
from teardown.model.snapshot import Caller, Cluster, Failed, Forbidden, Listing, Lookup, Snapshot
from teardown.planner.context import Selection, Target
from teardown.planner.reach.picks import Source
from teardown.planner.review import Review, draw

MARK = "this-removal"
GROUP = "dams.example.org"
NOW = 86400  # 1970-01-02.
DAM, SLUICE = (GROUP, "Dam"), (GROUP, "Sluice")
_CLUSTER_SCOPED = {
    *(kinds.NAMESPACE, kinds.CRD, kinds.NODE, kinds.VOLUME, kinds.STORAGE_CLASS, DAM),
    *(kinds.CLUSTER_ROLE, kinds.CLUSTER_ROLE_BINDING, kinds.POLICY, kinds.POLICY_BINDING),
    *kinds.REGISTRATIONS,
}
_NAMESPACED = {
    *(kinds.SECRET, kinds.CONFIG_MAP, kinds.ACCOUNT, kinds.SERVICE, kinds.CLAIM, kinds.LEASE),
    *(kinds.ROLE, kinds.ROLE_BINDING, SLUICE, *kinds.WORKLOADS),
}
KINDS = [
    Kind(*gk, f"{gk[1].lower()}s", gk in _NAMESPACED)
    for gk in sorted(_CLUSTER_SCOPED | _NAMESPACED)
]


def obj(gk, path, *, owners=(), finalizers=(), annotations=None, writer="kubectl", **body):
    """`path` is `namespace/name`, or just a name."""
    ref = Ref(*gk, *path.rpartition("/")[::2])
    return Obj(
        ref,
        f"uid:{ref}",
        annotations=annotations or {},
        owners=tuple(map(owner, owners)),
        finalizers=tuple(finalizers),
        writers=(Writer(writer, tuple(finalizers)),),
        body=body,
    )


def owner(of):
    return Owner(of.ref.group, of.ref.kind, of.ref.name, of.uid)


def crd(gk):
    return obj(kinds.CRD, f"{gk[1].lower()}s.{gk[0]}")


def deployment(path, account="default", secrets=(), **options):
    """A Deployment, its ReplicaSet and its Pod."""
    volumes = [{"secret": {"secretName": name}} for name in secrets]
    spec = {"serviceAccountName": account, "volumes": volumes}
    top = obj(kinds.DEPLOYMENT, path, spec={"template": {"spec": spec}}, **options)
    replicas = obj(kinds.REPLICA_SET, f"{path}-1", owners=[top], spec={"template": {"spec": spec}})
    return [top, replicas, obj(kinds.POD, f"{path}-1-a", owners=[replicas], spec=spec)]


def rbac(path, resources, verbs=("update",), group=GROUP, **options):
    """A ServiceAccount, a ClusterRole and their binding."""
    namespace, _, name = path.partition("/")
    title = f"{namespace}-{name}"
    rule = {"apiGroups": [group], "resources": list(resources), "verbs": list(verbs)}
    subject = {"kind": "ServiceAccount", "namespace": namespace, "name": name}
    reference = {"kind": "ClusterRole", "name": title}
    return [
        obj(kinds.ACCOUNT, path, **options),
        obj(kinds.CLUSTER_ROLE, title, rules=[rule], **options),
        obj(kinds.CLUSTER_ROLE_BINDING, title, roleRef=reference, subjects=[subject], **options),
    ]


def settle(objects, reading, unlistable=(), forbidden=()):
    """Plays the survey: an object is revealed only when it is asked for."""
    snapshot = Snapshot(Cluster("test", "", "", ""), Caller("me"), Catalog(KINDS), NOW)
    while True:
        snapshot.begin_round()
        result = reading(snapshot)
        if not snapshot.wanted:
            return result
        for query in snapshot.wanted:
            snapshot.answers[query] = None
            if isinstance(query, Listing | Lookup):
                gk = query.gk if isinstance(query, Listing) else query.ref.gk
                if gk in unlistable or gk in forbidden:
                    snapshot.answers[query] = (Forbidden if gk in forbidden else Failed)(
                        gk[1], "no"
                    )
                else:
                    snapshot.add(o for o in objects if _answers(o.ref, query))


def _answers(ref, query):
    if isinstance(query, Lookup):
        return ref == query.ref
    return ref.gk == query.gk and query.namespace in ("", ref.namespace)


def review_for(objects, picks, source=Source.LISTED, unlistable=(), forbidden=(), **options):
    refs = tuple(pick.ref for pick in picks)
    selection = Selection(mark=MARK, repeatable=set(refs) if source > Source.MATCHED else set())
    selection.add_target(Target("the test's picks", refs), source)
    reading = partial(draw, selection, Options(**options), [])
    return Review(settle(objects, reading, unlistable, forbidden))


def plan_for(*args, **options):
    return review_for(*args, **options).plan


class Precedence:
    """Which objects a plan has gone before which others start to go."""

    def __init__(self, plan):
        self.step_of = {item.ref: step.id for step in plan.steps for item in step.removes}
        self._earlier = {}
        for step in plan.steps:
            waits = [after.step for after in step.after]
            self._earlier[step.id] = set(waits).union(*(self._earlier[wait] for wait in waits))

    def holds(self, first, then):
        return self.step_of[first.ref] in self._earlier[self.step_of[then.ref]]
