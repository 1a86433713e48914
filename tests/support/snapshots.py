"""Small snapshots for testing the planner with no cluster."""

from teardown.model import kinds
from teardown.model.kinds import Catalog, Kind
from teardown.model.objects import Obj, Owner, Writer
from teardown.model.refs import Ref
from teardown.model.request import Options
from teardown.model.snapshot import Caller, Cluster, Failure, Listing, Snapshot
from teardown.planner.context import PlanContext
from teardown.planner.graph.assembly import assemble
from teardown.planner.reach.selection import Selection, Source
from teardown.planner.rules.results import RuleResults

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


def plan_for(objects, picks, source=Source.LISTED, unlistable=(), **options):
    snapshot = Snapshot(Cluster("test", "", "", ""), Caller("me"), Catalog(KINDS), NOW)
    snapshot.add(objects)
    selection = Selection()
    selection.add_target("the test's picks", [pick.ref for pick in picks], source)
    while True:
        snapshot.wanted.clear()
        results = RuleResults(PlanContext(snapshot, selection, Options(**options)))
        if not snapshot.wanted:
            return assemble(results)
        for query in snapshot.wanted:
            fails = isinstance(query, Listing) and query.gk in unlistable
            snapshot.answers[query] = Failure("no") if fails else None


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
