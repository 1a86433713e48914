"""One seed's objects, and the record of what the test itself did to them."""

import itertools
from contextlib import ExitStack, suppress
from functools import cached_property, partial

from sandbox import ApiError, ref, wait_until
from sandbox import manifests as m
from sandbox.objects import finalizers_of, flatten, key_of
from tests.generative.stage import CLUSTER_ADMIN, DRIVER, GROUP, RECLAIM_DELAY, WIDGET

# A finalizer that the test takes off.
HOLD = f"held.{GROUP}/hold"
KEEP_MARKERS = [
    {"helm.sh/resource-policy": "keep"},
    {"argocd.argoproj.io/sync-options": "Delete=false"},
    {"kustomize.toolkit.fluxcd.io/prune": "disabled"},
]
_STORAGE = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
CLAIM_SPEC = _STORAGE | {"resources": {"requests": {"storage": "1Gi"}}}


def uid_of(obj):
    return obj["metadata"]["uid"]


def name_of(obj):
    return obj["metadata"]["name"]


def owners_of(obj):
    return [owner["uid"] for owner in obj["metadata"].get("ownerReferences") or ()]


def title(obj):
    return f"{obj['kind']} {name_of(obj)}"


class World:
    """Every name starts with `prefix`, and no two objects of one kind share a name."""

    def __init__(self, stage, seed, chance, user):
        self.stage, self.admin, self.chance, self.user = stage, stage.admin, chance, user
        self.prefix = f"s{seed}-"
        self.audit = stage.sandbox.audit()
        self.running = ExitStack()
        self.made = {}  # By UID, in the order of making.
        self.units = []  # Lists of objects that a target takes whole.
        self.parents = []  # May be given dependents.
        self.keepable = []  # May stay without making the rest impossible to remove.
        self.marked = set()  # UIDs of what bears a keep marker.
        self.leaders = {}  # By the UID of what the cluster deletes along with another, unowned.
        self.shared = []  # An RBAC object, and a workload that needs it.
        self.cleaners = {}  # By finalizer: the user of its controller.
        self.tools = {}  # By finalizer or volume UID: what its cleanup cannot do without.
        self.operator = self.crd = self.snag = None
        self.stuck = set()  # UIDs of what, once deleted, the cluster never finishes by itself.
        self.hopeless = set()  # UIDs of what no consent is enough to remove.
        self.guards = {}  # By UID: the webhook or policy that keeps its finalizer on.
        self.spare = []  # Bystanders that a late change may adopt.
        self.deleted = set()  # UIDs of what the test deleted.
        self.rescued = set()  # UIDs of dependents that were adopted or released after the review.
        self._numbers = itertools.count(1)
        self.home = self._namespace("home")
        if not self.sees_all:
            self.make(m.binding(self.name("user"), user, stage.account(user), self.home))
            wait_until(lambda: stage.may(user, "list", ref(WIDGET, "any", self.home)))

    @property
    def sees_all(self):
        return self.user == CLUSTER_ADMIN

    @cached_property
    def away(self):
        return self._namespace("away")

    def name(self, stem):
        return f"{self.prefix}{stem}{next(self._numbers)}"

    def maybe(self, odds):
        return self.chance.random() < odds

    def make(self, manifest):
        return self.record(self.admin.apply(manifest))

    def record(self, live):
        self.made[uid_of(live)] = live
        return live

    def edit(self, obj, **metadata):
        return self.record(self.admin.patch(obj, {"metadata": metadata}))

    def mark(self, obj):
        self.marked.add(uid_of(obj))
        self.edit(obj, annotations=self.chance.choice(KEEP_MARKERS))

    def hold(self, obj):
        self.edit(obj, finalizers=[*finalizers_of(self.admin.get(obj)), HOLD])

    def add_holder(self, obj):
        """A running workload that passes for the controller of a hold on the object."""
        name, rule = self.name("holder"), m.rule(key_of(obj).group, self.stage.plural(obj))
        for manifest in m.rbac(name, self.away, [rule]):
            self.make(manifest)
        self.admin.wait_ready(self.make(m.deployment(name, self.away, account=name)))

    def release(self, obj):
        def released():
            with suppress(ApiError):  # Another finalizer was removed in between.
                for live in self.admin.existing(obj):
                    self.admin.remove_finalizer(live, HOLD)
                return True

        wait_until(released, f"the release of {title(obj)}")

    def claim(self, policy, **meta):
        """Bound to a new volume with that reclaim policy, or pending if it is None."""
        manifest = m.obj("PersistentVolumeClaim", self.name("claim"), self.home, **meta)
        claim = self.make(manifest | {"spec": CLAIM_SPEC})
        if policy:
            self.provision(claim, policy)
        return claim

    def provision(self, claim, policy):
        name = self.name("volume")
        spec = _STORAGE | {
            "capacity": {"storage": "1Gi"},
            "persistentVolumeReclaimPolicy": policy,
            "csi": {"driver": DRIVER, "volumeHandle": name},
            "claimRef": {"namespace": self.home, "name": name_of(claim), "uid": uid_of(claim)},
        }
        annotations = {
            "pv.kubernetes.io/provisioned-by": DRIVER,
            RECLAIM_DELAY: self.chance.choice(["0", "0", "1.5"]),
        }
        self.make(m.obj("PersistentVolume", name, spec=spec, annotations=annotations))
        wait_until(lambda: self.admin.get(claim)["status"]["phase"] == "Bound", title(claim))

    def volume_of(self, claim):
        volumes = (obj for obj in self.made.values() if obj["kind"] == "PersistentVolume")
        return next((v for v in volumes if v["spec"]["claimRef"]["uid"] == uid_of(claim)), None)

    def describe(self):
        return [self._describe(obj) for obj in self.made.values()]

    def close(self):
        """Namespaces are left terminating: later seeds ignore them, and need not wait."""
        self.running.close()
        self.stage.policies.namespaces.clear()
        self.stage.projects.namespaces.clear()
        fences = ("ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy")
        for obj in flatten([map(self.admin.list, fences), self.made.values()]):
            if not key_of(obj).namespace:
                self.admin.delete(obj)
        for obj in self.admin.existing(self.made.values()):
            if finalizers_of(obj) and obj["kind"] != "CustomResourceDefinition":
                wait_until(partial(self._let_go, obj), f"the release of {title(obj)}")
        if self.crd:
            self.admin.wait_gone(self.crd)

    def _let_go(self, obj):
        try:
            self.admin.patch(obj, {"metadata": {"finalizers": None}})
        except ApiError as error:  # The server takes a moment to forget a guard.
            return error.code == 404 or uid_of(obj) not in self.guards
        return True

    def _namespace(self, stem):
        name = name_of(self.make(m.namespace(self.prefix + stem)))
        furniture = ref("ServiceAccount", "default", name), m.config_map("kube-root-ca.crt", name)
        wait_until(lambda: all(map(self.admin.get, furniture)), f"the contents of {name}")
        return name

    def _describe(self, obj):
        meta, spec = obj["metadata"], obj.get("spec", {})
        facts = [f"owned by {owner['name']}" for owner in meta.get("ownerReferences", ())]
        if meta.get("namespace", self.home) != self.home:
            facts.append(f"in {meta['namespace']}")
        if obj["kind"] == "PersistentVolume":
            facts += [f"of {spec['claimRef']['name']}", spec["persistentVolumeReclaimPolicy"]]
        if uid_of(obj) in self.marked:
            facts.append("keep marker")
        facts += [name for name in finalizers_of(obj) if GROUP in name]
        return f"{title(obj)}: {', '.join(facts)}".removesuffix(": ")
