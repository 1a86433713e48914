"""What a removal can hang on. A world has at most one snag, which is added last.

A snag's objects are the last unit, which the target takes whole.
"""

from sandbox import manifests as m
from sandbox import wait_until, webhooks
from sandbox.client import Client
from sandbox.controller import Controller
from sandbox.objects import has_condition, key_of
from tests.generative.stage import GROUP, RELIC, RUNNER
from tests.generative.world import name_of, uid_of
from tests.stand_ins.local_path import PROVISIONER, LocalPath
from tests.support.deadlocks import deadlock_in_foreground, stall_rollout
from tests.support.guards import drops_a_finalizer, finalizer_policy, wait_until_guarded
from tests.support.host_volumes import host_claim, host_volume, wait_bound

DEREGISTER = f"{GROUP}/deregister"
ABANDONED = "relics.example.net/bury"


def choose_snag(seed, world):
    """Even seeds take the snags in turn, so any short run of seeds has most of them."""
    snags = [*_FOR_ANYONE, *_FOR_THE_CLUSTERS_ADMIN, None]
    snag = snags[seed // 2 % len(snags)]
    return snag if seed % 2 == 0 and (world.sees_all or snag in _FOR_ANYONE) else None


def stalled_rollout(world):
    operator = world.operator
    account = world.make(m.service_account(world.name("successor"), key_of(operator).namespace))
    # The operator and its first Database were the first units.
    world.units.append([*world.units.pop(0), *world.units.pop(0), account])
    world.record(stall_rollout(world.admin, operator, name_of(account)))


def cleanup_with_a_role(world):
    """The controller's right to clean up comes with the object that it cleans up."""
    account, workload = _outside_operator(world)
    role = world.make(m.role(world.name("manager"), [_READ_SECRETS], world.home))
    rights = [role, world.make(m.binding(name_of(role), role, account, world.home))]
    runner = _runner(world, workload, lambda process: process.list("Secret", world.home))
    world.tools[DEREGISTER] = rights
    world.units.append([*rights, runner])


def cleanup_with_an_account(world):
    """The controller cleans up as the account that the object names."""
    _, workload = _outside_operator(world)
    name = world.name("pruner")
    manifests = m.rbac(name, world.home, [_READ_SECRETS], cluster_wide=world.maybe(0.3))
    rights = [world.make(manifest) for manifest in manifests]
    pruner = Client(world.admin.api.acting_as(world.admin.token(rights[0]), name))
    spec = {"serviceAccountName": name}
    runner = _runner(world, workload, lambda _: pruner.list("Secret", world.home), spec=spec)
    world.tools[DEREGISTER] = rights
    world.units.append([*rights, runner])


def guarded_finalizer(world):
    _, workload = _outside_operator(world)
    runner, name = _runner(world, workload, lambda _: None), world.name("guard")
    if world.maybe(0.5):
        manifests = finalizer_policy(name, GROUP, "runners", world.home)
    else:
        service = world.make(m.service(name, world.away, app=name_of(workload)))
        hook = webhooks.admission(
            world.stage.sandbox, service, workload, lambda r: "no" if drops_a_finalizer(r) else None
        )
        world.running.callback(hook.stop)
        matched = (GROUP, "runners", "UPDATE")
        manifests = [
            m.webhook_configuration(name, hook.client_config, *matched, namespace=world.home)
        ]
    world.guards[uid_of(runner)], *_ = [world.make(manifest) for manifest in manifests]
    wait_until_guarded(world.admin, runner)
    _add_hopeless(world, runner)


def abandoned_finalizer(world):
    relic = m.obj(RELIC, world.name("relic"), world.home, finalizers=[ABANDONED])
    _add_hopeless(world, world.make(relic))


def local_provisioner(world):
    storage_class = world.name("local")
    product = LocalPath(world.home, storage_class, world.name("local-path-provisioner"))
    parts = [world.make(manifest) for manifest in product.parts]
    claim, volume = _host_storage(world, storage_class, "Delete", PROVISIONER)
    controller = Controller(world.stage.sandbox, product.deployment)
    world.running.callback(controller.watch("PersistentVolume", product.reclaim).start().stop)
    world.admin.wait_ready(product.deployment)
    world.tools[uid_of(volume)] = parts
    world.units.append([*parts, claim])


def recycled_volume(world):
    claim, _ = _host_storage(world, world.name("shared"), "Recycle")
    world.units.append([claim])


def finished_pod_with_a_claim(world):
    claim = world.claim(world.chance.choice(["Delete", "Retain"]))
    job = world.make(m.job(world.name("import"), world.home, claims=[name_of(claim)]))
    wait_until(lambda: has_condition(world.admin.get(job), "Complete"), "the Job to finish")
    if world.maybe(0.5):
        world.units.append([claim, job])
    else:
        _add_hopeless(world, claim)


def owner_cycle(world):
    pair = [world.make(m.config_map(world.name("twin"), world.home)) for _ in range(2)]
    deadlock_in_foreground(world.admin, *pair)
    world.stuck |= set(map(uid_of, pair))
    world.units.append(pair)


def _add_hopeless(world, obj):
    world.units.append([obj])
    world.stuck.add(uid_of(obj))
    world.hopeless.add(uid_of(obj))


def _outside_operator(world):
    name = world.name("dispatcher")
    account, *_ = [world.make(o) for o in m.rbac(name, world.away, [m.rule(GROUP, "runners")])]
    return account, world.make(m.deployment(name, world.away, account=name))


def _runner(world, workload, clean_up, **fields):
    """`clean_up` fails, and is tried again, for as long as it lacks its rights."""
    runner = world.make(m.obj(RUNNER, world.name("runner"), world.home, **fields))
    controller = Controller(world.stage.sandbox, workload).finalize(
        RUNNER,
        DEREGISTER,
        delay=world.chance.choice([0.3, 0.6]),
        on_cleanup=lambda process, _: clean_up(process),
        namespace=world.home,
    )
    world.cleaners[DEREGISTER] = controller.user
    world.running.callback(controller.start().stop)
    world.admin.wait_finalizer(runner, DEREGISTER)
    world.admin.wait_ready(workload)
    return world.record(world.admin.get(runner))


def _host_storage(world, storage_class, *fate):
    claim = world.make(host_claim(world.name("claim"), world.home, storage_class))
    volume = world.make(host_volume(world.name("volume"), claim, *fate))
    wait_bound(world.admin, claim)
    return claim, volume


_READ_SECRETS = m.rule("", "secrets", "get list delete")
_FOR_ANYONE = [recycled_volume, finished_pod_with_a_claim, owner_cycle]
# These can be foreseen only by someone who may read workloads and RBAC everywhere.
_FOR_THE_CLUSTERS_ADMIN = [
    stalled_rollout,
    cleanup_with_a_role,
    cleanup_with_an_account,
    guarded_finalizer,
    abandoned_finalizer,
    local_provisioner,
]
