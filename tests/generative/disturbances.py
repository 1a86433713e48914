"""The ways in which a request is run, from calm to hostile.

Kubernetes has no delete that is conditional on a list, so a change that lands after the last look
cannot be seen. Each change here is made while the run provably has not reached what it touches.
"""

import itertools
import time
from functools import partial

from sandbox import manifests as m
from sandbox.faults import RESET_AFTER, RESET_BEFORE, FaultRelay
from sandbox.objects import is_terminating, key_of
from tests.generative.census import census, census_at_rest
from tests.generative.changes import change_something
from tests.generative.request import likely_to_go
from tests.generative.runs import Run
from tests.generative.world import HOLD, name_of, owners_of, title, uid_of


class Trial:
    """Runs one request, and gathers the evidence for the oracle.

    `reviews` are those that the user agreed to. `known` holds all that existed before the run, and
    what the test made during it; `after` holds what is left once the cluster is at rest.
    """

    def __init__(self, world, request, directory):
        self.world, self.request = world, request
        self.runs, self.reviews, self.disturbances = [], [], []
        self.failed_resource = self.held = None
        self.before = self.known = self.after = None
        self._directory = directory
        self._kubeconfig = world.stage.kubeconfig(world.user)
        self._saved = directory / "saved.plan" if world.maybe(0.2) else None
        self._timeout = "30s" if world.snag else "90s"

    def play(self):
        ways, weights = zip(*_WAYS.items(), strict=True)
        # Only a calm run has to foresee every hang.
        is_calm = self.world.snag and self.world.maybe(0.4)
        (Trial.calmly if is_calm else self.world.chance.choices(ways, weights)[0])(self)
        self.after = census_at_rest(self.world)

    def calmly(self):
        if self.world.operator and self.world.maybe(0.4):
            # Shorter than the operator's slowest cleanup, which must still not be cut short.
            self.request.options += ["--strip-finalizers", "--stale-after", "500ms"]
        if self._prepare():
            self._finish(self._start())

    def with_failed_lists(self):
        world = self.world
        kinds = [obj for obj in likely_to_go(world, self.request) if key_of(obj).namespace]
        claim, volume = (
            m.obj(kind, "any") for kind in ("PersistentVolumeClaim", "PersistentVolume")
        )
        sample = world.chance.choice([*kinds, claim, claim, volume, m.obj("Pod", "any")])
        self.failed_resource = world.stage.resource(sample)
        plural, group = world.stage.plural(sample), sample["apiVersion"]
        code = world.chance.choice([500, 503])
        when = world.chance.choice(["always", "always", "twice", "after the first write"])
        lists, writes = itertools.count(), []

        def choose(request):
            if request.is_write:
                writes.append(request)
            elif request.path.endswith(f"/{plural}") and f"/{group}/" in request.path:
                fails = {"always": True, "twice": next(lists) < 2}.get(when, bool(writes))
                return code if fails else None
            return None

        self.disturbances.append(f"lists of {self.failed_resource} answer {code}, {when}")
        self._timeout = "15s"
        self._relay(choose)
        if self._prepare():
            self._finish(self._start())

    def with_a_change_at_the_prompt(self):
        self._saved, self._timeout = None, "30s"
        self._prepare()
        run = self._start(terminal=True)
        if run.until(lambda: run.review):
            self._change("at the prompt", run.review.shows)
            run.answer("y")
        self._finish(run)

    def with_a_change_since_the_plan(self):
        self._saved, self._timeout = self._directory / "saved.plan", "30s"
        if self._prepare():
            self._change("after the plan is saved", self.reviews[0].shows)
            self._finish(self._start())

    def with_a_change_between_steps(self):
        gate = self._add_gate()
        self._timeout = "30s"
        if self._prepare():
            run = self._start()
            if run.until(lambda: is_terminating(self.world.admin.get(gate))):
                is_waiting = partial(self._waits_with_its_owners, run.review, gate)
                self._change(f"while {title(gate)} holds the run", is_waiting)
            self.world.release(gate)
            self._finish(run)

    def with_a_kill(self):
        chance = self.world.chance
        number, lands = chance.choice([1, 1, 2, 2, 3, 4, 6]), chance.random() < 0.7
        only_deletes = chance.random() < 0.6
        writes, victim = itertools.count(1), None

        def choose(request):
            if victim is not self.runs[-1]:
                return None
            if victim.was_killed:
                return RESET_BEFORE
            counts = request.method == "DELETE" if only_deletes else request.is_write
            if not (counts and next(writes) == number):
                return None
            victim.kill()
            return RESET_AFTER if lands else RESET_BEFORE

        what = f"{'delete' if only_deletes else 'write'} {number}"
        self.disturbances.append(f"killed at {what}, which {'lands' if lands else 'is lost'}")
        self._timeout = "30s"
        self._relay(choose)
        if self._prepare():
            victim = self._start()
            if self._finish(victim).was_killed:
                self._finish(self._start())

    def with_a_timeout(self):
        world = self.world
        going = [o for o in likely_to_go(world, self.request) if o["kind"] in _HOLDABLE]
        going = [obj for obj in going if uid_of(obj) not in world.stuck]
        if not going:
            return self.calmly()
        stuck = world.chance.choice([obj for obj in going if owners_of(obj)] or going)
        freed = world.chance.choice(["before the rerun", "during the rerun", "after the rerun"])
        world.add_holder(stuck)
        world.hold(stuck)
        self.held = stuck
        self.disturbances.append(f"{title(stuck)} is stuck, and freed {freed}")
        self._timeout = "5s"
        if self._prepare() and self._finish(self._start()).code != 3:
            if freed == "before the rerun":
                world.release(stuck)
            rerun = self._start()
            if freed == "during the rerun":
                deadline = time.monotonic() + 2.5
                if rerun.until(lambda: time.monotonic() > deadline):
                    world.release(stuck)
            self._finish(rerun)
        return world.release(stuck)

    def _add_gate(self):
        """Adds to the target an object that must go first, and that is held by a finalizer."""
        world = self.world
        roots = [obj for obj in likely_to_go(world, self.request) if not owners_of(obj)]
        changeable = set(map(uid_of, world.parents + world.keepable)) - world.leaders.keys()
        changeable &= set(map(uid_of, roots + self.request.subjects))
        needs = [obj for uid, obj in world.made.items() if uid in changeable]
        needs += [world.crd] if world.crd else []
        annotations = {"config.kubernetes.io/depends-on": ",".join(map(_dependency, needs))}
        meta = {"finalizers": [HOLD], "annotations": annotations if needs else None}
        gate = world.make(m.config_map(world.name("gate"), world.home, **meta))
        self.request.target.insert(0, f"configmaps/{name_of(gate)}")
        if "-n" not in self.request.target:
            self.request.target += ["-n", world.home]
        return gate

    def _waits_with_its_owners(self, review, gate, obj):
        def is_untouched(each):
            owners = (self.known[uid] for uid in owners_of(each))
            waits = review.waits_for(each, gate) or not review.shows(each)
            return waits and all(map(is_untouched, owners))

        return review.shows(obj) and is_untouched(obj)

    def _relay(self, choose):
        stage = self.world.stage
        relay = self.world.running.enter_context(FaultRelay(stage.sandbox, choose))
        self._kubeconfig = stage.kubeconfig(self.world.user, relay.url)

    def _prepare(self):
        """Takes the census, and saves the plan if there is to be one. False if that failed."""
        self.before = census(self.world)
        self.known = dict(self.before)
        if not self._saved:
            return True
        return (
            self._finish(self._run(["plan", *self.request.arguments, "--out", self._saved])).code
            == 0
        )

    def _start(self, *, terminal=False):
        what = [self._saved] if self._saved else self.request.arguments
        consent = [] if terminal else ["--yes"]
        return self._run(["apply", *what, "--timeout", self._timeout, *consent], terminal=terminal)

    def _run(self, arguments, *, terminal=False):
        self.runs.append(Run(arguments, self._kubeconfig, self._directory, terminal=terminal))
        self.world.running.callback(self.runs[-1].close)
        return self.runs[-1]

    def _finish(self, run):
        run.wait()
        # With a saved plan, nobody is asked about the plan that `apply` makes afresh.
        if (review := run.review) and not (self._saved and run.is_apply):
            self.reviews.append(review)
        if run.is_apply and run.code == 0 and self.reviews:
            reviewed = filter(self.reviews[0].shows, self.known.values())
            run.left = self.world.admin.existing(reviewed)
        return run

    def _change(self, when, is_exposed):
        world = self.world
        free = (obj for uid, obj in world.made.items() if uid not in world.stuck)
        exposed = list(filter(is_exposed, free))
        earlier = dict(world.made)
        self.disturbances.append(f"{when}, {change_something(world, exposed)}")
        self.known |= {uid: obj for uid, obj in world.made.items() if obj != earlier.get(uid)}


def _dependency(obj):
    key = key_of(obj)
    scope = f"namespaces/{key.namespace}/" if key.namespace else ""
    return f"{key.group}/{scope}{key.kind}/{key.name}"


_HOLDABLE = {"ConfigMap", "Secret", "Widget", "Database", "Region", "Zone", "PersistentVolumeClaim"}
_WAYS = {
    Trial.calmly: 6,
    Trial.with_failed_lists: 2,
    Trial.with_a_change_at_the_prompt: 3,
    Trial.with_a_change_since_the_plan: 2,
    Trial.with_a_change_between_steps: 3,
    Trial.with_a_kill: 2,
    Trial.with_a_timeout: 2,
}
