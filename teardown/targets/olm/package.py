"""OLM v0: finds all that belongs to one installation of a package. No single record lists it."""

from collections.abc import Iterator

from teardown.analysis.provenance import was_installed
from teardown.model import kinds
from teardown.model.objects import Obj, dig, values_at
from teardown.model.refs import Ref
from teardown.model.snapshot import EVERYWHERE, Check, Failed, Snapshot
from teardown.targets.olm import marks

_INHERIT_LABELS = (kinds.ENDPOINTS, kinds.ENDPOINT_SLICE)
_ALONGSIDE = "operatorframework.io/installed-alongside-"


class Package:
    """`name` is that of the package, or of its CSV. False if nothing of it is left."""

    def __init__(self, name: str, namespace: str, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._given = name
        self.namespace = namespace
        self.trail_name = marks.view_name(name, namespace)
        self._trail = marks.trail(self.trail_name)
        self.name = self._package_name(name)
        self.subscriptions = [
            obj
            for obj in snapshot.require_all(marks.SUBSCRIPTION, namespace)
            if obj.field("spec", "name") == self.name or obj.field("status", "installedCSV") == name
        ]
        self.view = Ref(*marks.VIEW, "", marks.view_name(self.name, namespace))
        self.label = marks.component_label(self.view.name)
        self._csv_refs = {ref for obj in self.subscriptions for ref in marks.subscribed_csvs(obj)}
        self.csvs = [o for o in snapshot.require_all(marks.CSV, namespace) if self._is_own_csv(o)]
        self._csv_refs.update(csv.ref for csv in self.csvs)

        objects = list(self._everything()) if snapshot.catalog.get(marks.CSV) else []
        self.labelled = [obj for obj in objects if self._has_label(obj)]
        self.copies = [obj.ref for obj in objects if self._is_copy(obj)]
        self.views = [o.ref for o in snapshot.known(marks.VIEW) if o.ref == self.view]
        self.owner_labelled = [o.ref for o in objects if marks.owning_csv(o) in self._csv_refs]
        found = {obj.ref: obj for obj in (*filter(self._is_part, objects), *self._unlabelled())}
        self.parts = sorted(ref for ref, obj in found.items() if not self._is_shared(obj))
        self.collected = [r for r in self.parts if any(o.gk == marks.CSV for o in found[r].owners)]
        self.crds, self.shared_crds = self._crds()

    def __bool__(self) -> bool:
        return bool(self.subscriptions or self.csvs or self.parts or self.views or self.crds)

    def _package_name(self, name: str) -> str:
        """A CSV's label names its package; once the CSV has gone, the labelled Operator does."""
        if csv := self._snapshot.get(Check.HINT, Ref(*marks.CSV, self.namespace, name)):
            return marks.package_of(csv) or name
        views = filter(self._on_trail, self._snapshot.objects(Check.HINT, marks.VIEW))
        return next((view.ref.name.removesuffix(f".{self.namespace}") for view in views), name)

    def _everything(self) -> Iterator[Obj]:
        snapshot = self._snapshot
        for kind in (k for k in snapshot.catalog.stored() if k.gk not in _INHERIT_LABELS):
            scope = self.namespace if snapshot.unlisted(kind.gk, EVERYWHERE) else EVERYWHERE
            failure = snapshot.unlisted(kind.gk, scope)
            if failure and (isinstance(failure, Failed) or kind.group == kinds.RBAC_GROUP):
                snapshot.note_gap(Check.TARGET, kind.gk, failure)
            yield from snapshot.objects(Check.HINT, kind.gk, scope)

    def _on_trail(self, obj: Obj) -> bool:
        return obj.labels.get(marks.TRAIL) == self._trail

    def _has_label(self, obj: Obj) -> bool:
        """A label that was cut short may also be that of another namespace's installation."""
        exact = self.label.endswith(self.view.name)
        return self.label in obj.labels and (exact or obj.ref.namespace == self.namespace)

    def _is_own_csv(self, obj: Obj) -> bool:
        named = obj.ref in self._csv_refs or obj.ref.name == self._given
        marked = self.label in obj.labels or self._on_trail(obj)
        return (named or marked) and marks.COPIED_FROM not in obj.labels

    def _is_copy(self, obj: Obj) -> bool:
        if obj.ref.gk != marks.CSV or obj.labels.get(marks.COPIED_FROM) != self.namespace:
            return False
        original = Ref(*marks.CSV, self.namespace, obj.ref.name)
        return original in self._csv_refs or self._on_trail(obj)

    def _is_part(self, obj: Obj) -> bool:
        if obj.ref.gk in (kinds.CRD, kinds.NAMESPACE, marks.CSV, marks.SUBSCRIPTION, marks.VIEW):
            return False
        owners = (self._snapshot.owner_ref(obj, owner) for owner in obj.owners)
        return (
            self._on_trail(obj)
            or self._has_label(obj)
            or marks.owning_csv(obj) in self._csv_refs
            or not self._csv_refs.isdisjoint(owners)
        )

    def _is_shared(self, obj: Obj) -> bool:
        """Whether its owner labels now name another operator that is still installed."""
        owner = marks.owning_csv(obj)
        live = self._snapshot.by_ref.get(owner) if owner and owner not in self._csv_refs else None
        return live is not None and live.ref not in self.copies

    def _unlabelled(self) -> Iterator[Obj]:
        """A bundle's plain files, and the binding that lets an API server read its settings."""
        ours: set[Ref] = set()
        theirs: set[Ref] = set()
        names = {ref.name for ref in self._csv_refs}
        installed = {obj.ref for obj in self._snapshot.known(marks.CSV)}
        for plan in self._snapshot.bodies(Check.HINT, [marks.INSTALL_PLAN]) if names else ():
            for step in plan.each("status", "plan"):
                csv = Ref(*marks.CSV, plan.ref.namespace, str(dig(step, "resolving")))
                ref = self._step_ref(plan, step)
                if ref and csv in self._csv_refs:
                    ours.add(ref)
                elif ref and csv in installed:
                    theirs.add(ref)
        for ref in sorted(ours - theirs):
            obj = self._snapshot.by_ref.get(ref)
            special = ref.group == marks.V0_GROUP or ref.gk in (kinds.CRD, kinds.NAMESPACE)
            if obj and not special and not was_installed(obj):
                yield obj
        yield from self._auth_readers()

    def _step_ref(self, plan: Obj, step: object) -> Ref | None:
        group, name, title = (dig(step, "resource", key) for key in ("group", "name", "kind"))
        kind = self._snapshot.catalog.get((group or "", title))
        applied = dig(step, "status") in ("Created", "Present")
        return kind.ref(plan.ref.namespace, name) if kind and name and applied else None

    def _auth_readers(self) -> Iterator[Obj]:
        for csv in self.csvs:
            for name in values_at(csv.body, "spec.install.spec.deployments.name"):
                service = f"{str(name).replace('.', '-')}-service"
                ref = Ref(*kinds.ROLE_BINDING, "kube-system", f"{service}-auth-reader")
                binding = self._snapshot.get(Check.HINT, ref)
                if binding and set(values_at(binding.body, "subjects.namespace")) == {
                    self.namespace
                }:
                    yield binding

    def _crds(self) -> tuple[list[Ref], dict[Ref, Ref]]:
        """The CRDs that only this installation owns, and those that another CSV also needs."""
        # OLM labels required CRDs too, so the label alone does not make one the package's own.
        owned = {name for csv in self.csvs for name in _crd_names(csv, "owned")}
        crds = [
            crd.ref
            for crd in self._snapshot.known(kinds.CRD)
            if crd.ref.name in owned or self._on_trail(crd) or self._came_alongside(crd)
        ]
        shared: dict[Ref, Ref] = {}
        for csv in self._snapshot.require_all(marks.CSV, EVERYWHERE) if crds else ():
            if csv.ref not in self._csv_refs and marks.COPIED_FROM not in csv.labels:
                needed = _crd_names(csv, "owned") | _crd_names(csv, "required")
                shared |= {crd: csv.ref for crd in crds if crd.name in needed}
        return sorted(set(crds) - shared.keys()), shared

    def _came_alongside(self, crd: Obj) -> bool:
        """Finds the CRDs of an operator whose CSV someone else has deleted."""
        sources = (value for key, value in crd.annotations.items() if key.startswith(_ALONGSIDE))
        prefix = f"{self.namespace}/{self.name}."
        return self._has_label(crd) and any(source.startswith(prefix) for source in sources)


def _crd_names(csv: Obj, relation: str) -> set[str]:
    return set(values_at(csv.body, f"spec.customresourcedefinitions.{relation}.name"))
