"""What the user asks for: a target, what to keep, and the consents."""

from dataclasses import dataclass, field

from sandbox import manifests as m
from sandbox.objects import key_of
from tests.generative.parts import await_endpoints
from tests.generative.stage import CLAIM_BLIND, POLICY_FACE
from tests.generative.world import name_of, owners_of, uid_of

RISKS = [
    "foreign-instances",
    "foreign-contents",
    "stranded",
    "managed-data",
    "volume-data",
    "in-use",
    "managed",
    "unseen",
    "unfenced",
]
_KEPT_BY_KIND = ("PersistentVolumeClaim", "Secret", "Widget")


@dataclass
class Request:
    """`subjects` are what the target selects by itself, and `named` says that it is by name."""

    target: list[str]
    subjects: list[dict]
    named: bool = True
    options: list[str] = field(default_factory=list)
    allowed: list[str] = field(default_factory=list)
    purge: bool = False
    kept: list[dict] = field(default_factory=list)
    kept_kind: str = ""

    @property
    def arguments(self):
        allow = ["--allow", ",".join(self.allowed)] if self.allowed else []
        return [*self.target, *self.options, *allow, *(["--purge"] if self.purge else [])]

    def keeps(self, obj):
        return obj["kind"] == self.kept_kind or uid_of(obj) in map(uid_of, self.kept)


def choose_request(world, directory):
    request = _choose_target(world, directory)
    if any(obj["kind"] == "Namespace" for obj in request.subjects):
        world.spare.clear()
    request.purge = world.maybe(0.25)
    request.allowed = world.chance.choices(
        [RISKS, [], ["volume-data"], [risk for risk in RISKS if world.maybe(0.6)]], [5, 2, 1, 2]
    )[0]
    if world.snag and world.maybe(0.7):  # A refusal would hide the snag.
        request.allowed = RISKS
    if world.maybe(0.3):
        _choose_keep(world, request)
    if world.hopeless:
        request.options += ["--stale-after", "1s"]
    return request


def must_finish(world, request):
    """Whether nothing stands in the way that only a change of the request could lift."""
    # A named object that stays for a keep marker, or holds one that does, is refused.
    whole = any(
        obj["kind"] in ("Namespace", "CustomResourceDefinition") for obj in request.subjects
    )
    blocking = world.marked if whole else world.marked & set(map(uid_of, request.subjects))
    return (
        request.allowed == RISKS
        and world.user != CLAIM_BLIND
        and not world.hopeless & set(map(uid_of, likely_to_go(world, request)))
        and (request.purge or not request.named or not blocking)
        # Nothing can keep what the cluster deletes along with another object.
        and not any(request.keeps(world.made[uid]) for uid in world.leaders)
    )


def likely_to_go(world, request):
    """A rough guess, which only steers the choice of what to keep and what to get stuck."""
    chosen = set(map(uid_of, request.subjects))
    namespaces = {name_of(obj) for obj in request.subjects if obj["kind"] == "Namespace"}
    whole_crd = world.crd is not None and uid_of(world.crd) in chosen
    by_label = "-l" in request.target
    going = {}
    for uid, obj in world.made.items():
        owners = owners_of(obj)
        selected = (
            uid in chosen or key_of(obj).namespace in namespaces or (whole_crd and _is_zone(obj))
        )
        follows = world.leaders.get(uid) in going or (owners and all(o in going for o in owners))
        stays = uid in world.marked and not request.purge
        is_taken = follows or (selected and not (by_label and owners))
        if is_taken and not stays and _is_within_reach(world, obj):
            going[uid] = obj
    return list(going.values())


def _is_zone(obj):
    return obj["kind"] == "Zone"


def _is_within_reach(world, obj):
    return world.sees_all or world.stage.may(world.user, "list", obj)


def _choose_target(world, directory):
    home = next(obj for obj in world.made.values() if name_of(obj) == world.home)
    if world.crd:
        return Request([f"crd/{name_of(world.crd)}", "-n", world.home], [world.crd])
    if world.sees_all and world.maybe(0.2):
        kind = "projects.project.openshift.io" if world.maybe(0.15) else "ns"
        if kind != "ns":
            world.stage.projects.namespaces.add(world.home)
        return Request([f"{kind}/{world.home}", "-n", world.home], [home])

    subjects = _choose_subjects(world)
    form = world.chance.choice(["names", "file", "label"])
    if form == "names":
        return Request([*(_address(world, obj) for obj in subjects), "-n", world.home], subjects)
    if form == "label":
        return _by_label(world, subjects)
    if world.sees_all and world.maybe(0.15):
        subjects.append(home)
    path = m.write(directory / "app.yaml", [_as_written(world.made[uid_of(o)]) for o in subjects])
    return Request(["-f", str(path), "-n", world.home], subjects, named=False)


def _choose_subjects(world):
    units = [unit for unit in world.units if all(_is_within_reach(world, obj) for obj in unit)]
    roots = [unit for unit in units if not owners_of(unit[0])]
    chosen = [unit for unit in units if world.maybe(0.7 if unit in roots else 0.12)]
    if world.snag and world.units[-1] in units and world.units[-1] not in chosen:
        chosen.append(world.units[-1])
    return [obj for unit in chosen or roots[:1] for obj in unit]


def _by_label(world, subjects):
    labels = {"part-of": world.name("app")}
    for obj in subjects:
        live = world.edit(obj, labels=labels)
        if live["kind"] == "Service":
            await_endpoints(world, live)
    target = ["-l", f"part-of={labels['part-of']}", "-n", world.home]
    if world.sees_all and (world.maybe(0.3) or not all(key_of(o).namespace for o in subjects)):
        target[2:] = ["-A"]
    elif world.maybe(0.2):
        world.make(m.config_map(world.name("namesake"), world.away, labels=labels))
    return Request(target, subjects, named=False)


def _choose_keep(world, request):
    keepable = set(map(uid_of, world.keepable))
    if request.named:
        keepable -= set(map(uid_of, request.subjects))
    candidates = [obj for obj in likely_to_go(world, request) if uid_of(obj) in keepable]
    if not candidates:
        return
    # What stays by another route than an owner reference is rare, and easy to get wrong.
    odd = [o for o in candidates if uid_of(o) in world.leaders or o["kind"] == "NetworkPolicy"]
    obj = world.chance.choice(odd or candidates)
    if obj["kind"] in _KEPT_BY_KIND and world.maybe(0.3):
        request.kept_kind = obj["kind"]
        request.options += ["--keep", world.stage.resource(obj)]
    else:
        request.kept.append(obj)
        request.options += ["--keep", _address(world, obj)]


def _address(world, obj):
    """A mirrored object goes by either of its names."""
    if obj["kind"] == "NetworkPolicy" and world.maybe(0.5):
        obj = m.obj(POLICY_FACE, name_of(obj), world.home)
    return f"{world.stage.resource(obj)}/{name_of(obj)}"


def _as_written(live):
    written = ("name", "namespace", "labels", "annotations")
    meta = {name: value for name, value in live["metadata"].items() if name in written}
    return {name: value for name, value in live.items() if name != "status"} | {"metadata": meta}
