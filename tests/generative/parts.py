"""What a world is built from. Each part returns once the cluster has finished reacting to it."""

from sandbox import manifests as m
from sandbox import ref, wait_until
from sandbox.controller import Controller
from sandbox.objects import has_condition
from tests.generative.snags import stalled_rollout
from tests.generative.stage import ADMIN, DATABASE, GROUP, LEDGER, POLICY, REGION, WIDGET
from tests.generative.world import CLAIM_SPEC, name_of, uid_of

CLEANUP = f"{GROUP}/cleanup"


def populate(world):
    chance = world.chance
    if world.sees_all and world.maybe(0.05) and not world.snag:
        _own_crd(world)
    has_operator = world.maybe(0.35) or world.snag is stalled_rollout
    if has_operator:
        _operator(world)
    (_database if has_operator else chance.choice([_widget, _widget, _config_map]))(world, [])
    parts, weights = zip(*_OWNABLE.items(), strict=True)
    for part in chance.choices(parts, weights, k=chance.randint(3, 7)):
        count = min(chance.choices([0, 1, 2], [2, 7, 1])[0], len(world.parents))
        part(world, chance.sample(world.parents, count))
    if world.sees_all:
        for extra in (_aggregated_roles, _mirrored_policy, _shared_binding):
            if world.maybe(0.12):
                extra(world)
    for obj in world.keepable:
        if world.maybe(0.08) and uid_of(obj) not in world.leaders:
            world.mark(obj)
    world.spare.append(world.make(m.secret(world.name("spare"), world.home)))
    if world.maybe(0.4):
        world.spare.append(world.claim("Delete"))
    if world.operator:
        _await_operator(world)
    if world.snag:
        world.snag(world)


def _add(world, live, *, parent=False, keepable=True):
    world.units.append([live])
    if parent:
        world.parents.append(live)
    if keepable:
        world.keepable.append(live)
    return live


def _plain(kind, stem):
    def part(world, owners):
        namespace = None if kind is REGION else world.home
        manifest = m.obj(kind, world.name(stem), namespace, owners=owners)
        _add(world, world.make(manifest), parent=True)

    return part


_widget = _plain(WIDGET, "widget")
_database = _plain(DATABASE, "database")
_config_map = _plain("ConfigMap", "config")


def _claim(world, owners):
    policy = world.chance.choice(["Delete", "Delete", "Retain", None])
    _add(world, world.claim(policy, owners=owners))


def _shutdown(world):
    return world.chance.choice([0, 0, 1.5])


def _deployment(world, owners):
    claim = world.claim("Delete") if world.maybe(0.2) else None
    options = {"shutdown": _shutdown(world), "claims": [name_of(claim)] if claim else []}
    live = world.make(m.deployment(world.name("web"), world.home, owners=owners, **options))
    # A mounted claim goes only with its workload: otherwise it could never finish going.
    if claim:
        world.keepable.append(world.edit(claim, ownerReferences=[m.owner_reference(live)]))
    world.admin.wait_ready(_add(world, live, parent=True, keepable=not claim))


def _stateful_set(world, owners):
    name = world.name("store")
    manifest = m.workload("StatefulSet", name, world.home, owners=owners, shutdown=_shutdown(world))
    fate = "Delete" if owners else world.chance.choice(["Delete", "Retain"])
    manifest["spec"] |= {
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": CLAIM_SPEC}],
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": fate},
    }
    world.admin.wait_ready(_add(world, world.make(manifest), keepable=False))
    claim = ref("PersistentVolumeClaim", f"data-{name}-0", world.home)
    if fate == "Delete":
        wait_until(lambda: "ownerReferences" in world.admin.get(claim)["metadata"], "its owner")
    world.provision(world.record(world.admin.get(claim)), "Delete")


def _job(world, owners):
    job = _add(world, world.make(m.job(world.name("job"), world.home, owners=owners)))
    wait_until(lambda: has_condition(world.admin.get(job), "Complete"), "the Job to finish")


def _service(world, owners):
    service = _add(world, world.make(m.service(world.name("service"), world.home, owners=owners)))
    await_endpoints(world, service)


def _service_with_own_endpoints(world, owners):
    name, ports = world.name("external"), [{"port": 5432}]
    service = world.make(m.obj("Service", name, world.home, spec={"ports": ports}, owners=owners))
    subsets = [{"addresses": [{"ip": "203.0.113.9"}], "ports": ports}]
    _follow(world, service, m.obj("Endpoints", name, world.home, subsets=subsets))
    await_endpoints(world, service)


def await_endpoints(world, service):
    """The cluster copies a Service's labels to what it makes for it."""
    admin, name = world.admin, name_of(service)
    labels = service["metadata"].get("labels", {}) if "selector" in service["spec"] else {}

    def copied():
        slices = admin.list(
            "EndpointSlice", world.home, labels=f"kubernetes.io/service-name={name}"
        )
        found = [*admin.existing(ref("Endpoints", name, world.home)), *slices]
        return len(found) > 1 and all(
            labels.items() <= obj["metadata"].get("labels", {}).items() for obj in found
        )

    wait_until(copied, f"the endpoints of {name}")


def _account_with_token(world, owners):
    account = world.make(m.service_account(world.name("account"), world.home, owners=owners))
    names = {"kubernetes.io/service-account.name": name_of(account)}
    secret = m.obj("Secret", world.name("token"), world.home, annotations=names)
    token = _follow(world, account, secret | {"type": "kubernetes.io/service-account-token"})
    wait_until(lambda: world.admin.get(token).get("data"), "the token")


def _follow(world, leader, manifest):
    follower = world.make(manifest)
    world.leaders[uid_of(follower)] = uid_of(_add(world, leader))
    world.keepable.append(follower)
    return follower


_OWNABLE = {
    _widget: 5,
    _database: 3,
    _config_map: 4,
    _plain("Secret", "secret"): 3,
    _plain(REGION, "region"): 2,
    _plain(LEDGER, "ledger"): 1,
    _claim: 7,
    _deployment: 3,
    _stateful_set: 1,
    _job: 1,
    _service: 1,
    _service_with_own_endpoints: 1,
    _account_with_token: 1,
}


def _own_crd(world):
    world.crd = world.make(m.crd(f"{world.prefix}own.example.org", "Zone"))
    _plain(world.crd, "zone")(world, [])
    if world.maybe(0.5):
        world.make(m.obj(world.crd, world.name("zone"), world.away))


def _operator(world):
    """Holds each Database with a finalizer, and keeps a ConfigMap for it."""
    # Someone who cannot read RBAC cannot be asked to remove an operator in order.
    removable = (world.sees_all or world.user == ADMIN) and world.maybe(0.7)
    is_stalled = world.snag is stalled_rollout
    removable |= is_stalled
    namespace, name = world.home if removable else world.away, world.name("operator")
    rules = [m.rule(GROUP, "databases"), m.rule("", "configmaps", "get list watch create patch")]
    cluster_wide = not removable or (world.sees_all and world.maybe(0.5))
    shutdown = 0 if is_stalled else _shutdown(world)
    workload = m.deployment(name, namespace, account=name, shutdown=shutdown)
    manifests = [*m.rbac(name, namespace, rules, cluster_wide=cluster_wide), workload]
    unit = [world.make(manifest) for manifest in manifests]
    world.operator = unit[-1]
    if removable:
        world.units.append(unit)

    def keep_settings(process, database):
        owner = m.owner_reference(database, controller=True)
        process.apply(m.config_map(_settings(database), world.home, owners=[owner]))

    # In a stalled rollout, only the old Pod's account may show whose the finalizer is.
    manager = "manager" if is_stalled else name
    controller = Controller(world.stage.sandbox, workload, manager).finalize(
        DATABASE,
        CLEANUP,
        delay=0.5 if is_stalled else world.chance.choice([0, 0.3, 1.5]),
        on_live=keep_settings,
        namespace=world.home,
        owns=["ConfigMap"],
    )
    world.cleaners[CLEANUP] = controller.user
    world.tools[CLEANUP] = [world.operator]
    world.running.callback(controller.start().stop)


def _settings(database):
    return f"{name_of(database)}-settings"


def _await_operator(world):
    world.admin.wait_ready(world.operator)
    for database in [obj for obj in world.made.values() if obj["kind"] == "Database"]:
        world.admin.wait_finalizer(database, CLEANUP)
        settings = ref("ConfigMap", _settings(database), world.home)
        wait_until(lambda settings=settings: world.admin.get(settings), "the operator's ConfigMap")
        world.record(world.admin.get(database))


def _aggregated_roles(world):
    member_of = {f"{GROUP}/member-of": world.name("set")}
    rule = {"clusterRoleSelectors": [{"matchLabels": member_of}]}
    wholes = [m.obj("ClusterRole", world.name("whole"), aggregationRule=rule) for _ in range(2)]
    members = [
        m.role(world.name("member"), [m.rule("", resource, "get")], labels=member_of)
        for resource in ("pods", "services", "endpoints")
    ]
    world.units.append([world.make(role) for role in (*members, *wholes)])
    wait_until(lambda: all(len(world.admin.get(w).get("rules") or ()) == 3 for w in wholes))


def _mirrored_policy(world):
    world.stage.policies.namespaces.add(world.home)
    owners = world.chance.sample(world.parents, world.chance.choice([0, 0, 1]))
    _add(world, world.make(m.obj(POLICY, world.name("policy"), world.home, owners=owners)))


def _shared_binding(world):
    """Two running installs, whose accounts are listed in a binding that came with the first."""
    role = world.make(m.role(world.name("reader"), [m.rule("", "nodes", "get")]))
    installs = []
    for namespace in (world.home, world.away):
        name = world.name("agent")
        manifests = m.service_account(name, namespace), m.deployment(name, namespace, account=name)
        installs.append([world.make(manifest) for manifest in manifests])
    ours, theirs = (m.binding(name_of(role), role, account) for account, _ in installs)
    binding = world.make(ours | {"subjects": ours["subjects"] + theirs["subjects"]})
    world.units.append([*installs[0], role, binding])
    world.shared += [(role, installs[1][1]), (binding, installs[1][1])]
    for _, workload in installs:
        world.admin.wait_ready(workload)
