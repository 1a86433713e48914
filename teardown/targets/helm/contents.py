"""What a release's stored revisions say that it is made of."""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from teardown.analysis import workloads
from teardown.model import kinds
from teardown.model.actions import Hook, Sealed
from teardown.model.conventions import phase_done
from teardown.model.errors import BadInput, TeardownError
from teardown.model.kinds import Catalog
from teardown.model.objects import Json, Obj, dig
from teardown.model.refs import Ref
from teardown.parsing.documents import load_document
from teardown.parsing.manifests import read_text
from teardown.targets.helm.revisions import File, Revision, StoredHook, to_mask

PRE_DELETE, POST_DELETE = "pre-delete", "post-delete"

# Deleting one of these takes other things along, so only a reviewed step may do it.
HOLDERS = (kinds.CRD, kinds.NAMESPACE, kinds.CLAIM)

_CRD_FILE = re.compile(r"crds/.*\.(ya?ml|json)", re.IGNORECASE)
_SECRET_KIND = re.compile(r"""kind["']?: *["']?Secret\b""")
# A Job that the cluster deletes sooner than this could vanish with its outcome unread.
_SHORTEST_TTL = 300


class ChartHook(NamedTuple):
    hook: Hook
    stored: StoredHook
    name: str  # Of the document, which for a List is not the object's.
    is_listed_run: bool


class Release:
    """The objects, CRDs and hooks of the revisions that may be live. `history` is oldest first."""

    def __init__(self, catalog: Catalog, history: list[Obj], revisions: list[Revision]) -> None:
        self._catalog = catalog
        self._revisions = revisions
        self._latest = revisions[0]
        self.history = history
        self.record = history[-1]
        self.name = self.record.labels["name"]
        # Some tools store the record away from the namespace that they install into.
        self.namespace = self._latest.namespace or self.record.ref.namespace

    def __str__(self) -> str:
        return f"{self.record.ref.namespace}/{self.name}"

    @contextmanager
    def _reading(self, part: str) -> Iterator[None]:
        try:
            yield
        except (BadInput, ValueError):
            # The parser's own message could quote a stored value.
            raise TeardownError(
                f"Cannot read the {part} stored with Helm release {self}. "
                "Remove its objects with -l or -f, or use helm uninstall."
            ) from None

    def _objects_in(self, text: str | bytes) -> dict[Ref, dict[str, str]]:
        entries = read_text(text, self.name, strict=False)
        return {self._catalog.place(e.ref, self.namespace): e.annotations for e in entries}

    @cached_property
    def objects(self) -> dict[Ref, dict[str, str]]:
        """Each with its annotations, as of the newest revision that has it."""
        with self._reading("manifest"):
            manifests = [self._objects_in(r.manifest) for r in reversed(self._revisions)]
        return {ref: marks for manifest in manifests for ref, marks in manifest.items()}

    @cached_property
    def crd_files(self) -> list[File]:
        files = (file for revision in self._revisions for file in revision.chart.files or ())
        return [file for file in files if _CRD_FILE.fullmatch(file.name)]

    @cached_property
    def crd_folder(self) -> set[Ref]:
        """These files can run to megabytes, so they are parsed only on demand."""
        with self._reading("crds/ folder"):
            texts = {b64decode(file.data or "") for file in self.crd_files}
            return {ref for text in texts for ref in self._objects_in(text)}

    @cached_property
    def crds(self) -> set[Ref]:
        return {r for r in (*self.objects, *self.crd_folder, *self.all_hooks) if r.gk == kinds.CRD}

    @cached_property
    def _hooks(self) -> list[list[ChartHook]]:
        with self._reading("hooks"):
            return [
                [each for stored in revision.hooks for each in self._chart_hooks(stored)]
                for revision in self._revisions
            ]

    def _chart_hooks(self, stored: StoredHook) -> Iterator[ChartHook]:
        hooks = [self._hook(manifest, stored) for manifest in _manifests(stored.manifest)]
        for hook in hooks:
            is_run = bool(hooks[1:]) and hook.ref.gk in (kinds.JOB, kinds.POD)
            yield ChartHook(hook, stored, stored.name if hooks[1:] else hook.ref.name, is_run)

    @cached_property
    def all_hooks(self) -> dict[Ref, ChartHook]:
        """Of any event, since each may have left an object behind."""
        return {each.hook.ref: each for hooks in reversed(self._hooks) for each in hooks}

    def hooks(self, event: str) -> list[Hook]:
        """In Helm's order. It stores them by kind, which settles ties.

        Helm makes all the items of a List before it waits for any, so those that run come last.
        """
        chosen = [each for each in self._hooks[0] if event in each.stored.events]
        chosen.sort(key=lambda each: (each.stored.weight, each.name, each.is_listed_run))
        return [each.hook for each in chosen]

    def has_run(self, event: str) -> bool:
        """Whether an earlier uninstall, by teardown or by Helm, got past these hooks."""
        info = self._latest.info
        if phase_done(event) in self.record.annotations or info.status == "uninstalled":
            return True
        runs = [hook.last_run for hook in self._latest.hooks if event in hook.events]
        # A hook's last run may date from the install, if it serves that event too.
        return (event, info.status) == (PRE_DELETE, "uninstalling") and all(
            run.phase == "Succeeded" and _is_since(run.started_at, info.deleted) for run in runs
        )

    def _hook(self, manifest: Json, stored: StoredHook) -> Hook:
        metadata = manifest["metadata"] = manifest.get("metadata") or {}
        # A generated name has to be the same in every run, or a rerun would not find the object.
        name = metadata.get("name") or f"{metadata.get('generateName')}{self.record.uid[:5]}"
        group = str(manifest.get("apiVersion")).rpartition("/")[0]
        listed = Ref(group, str(manifest.get("kind")), metadata.get("namespace") or "", str(name))
        ref = self._catalog.place(listed, self.namespace)
        metadata |= {"name": ref.name, "namespace": ref.namespace}

        policies = set(stored.delete_policies)
        ttl = dig(manifest, "spec", "ttlSecondsAfterFinished")
        if ref.gk == kinds.JOB and isinstance(ttl, int) and ttl < _SHORTEST_TTL:
            manifest["spec"]["ttlSecondsAfterFinished"] = _SHORTEST_TTL
            policies.add("hook-succeeded")
        if ref in self.objects:  # Left in place, it would be that object come back.
            policies.add("hook-succeeded")
        pod = workloads.pod_spec(Obj(ref, "", body=manifest)) if workloads.is_workload(ref) else {}
        disposable = ref.gk not in HOLDERS
        return Hook(
            ref,
            Sealed(manifest),
            tuple(dict.fromkeys(str(each.get("image")) for each in workloads.containers(pod))),
            replace=disposable,
            delete_on_success=disposable and "hook-succeeded" in policies,
            delete_on_failure=disposable and "hook-failed" in policies,
        )

    @cached_property
    def secrets(self) -> Sealed:
        """Its values and the contents of its Secrets, to be masked in logs."""
        documents = [*self._documents(), *(hook.manifest for hook in self._latest.hooks)]
        with self._reading("Secrets"):
            found = [m for text in filter(_SECRET_KIND.search, documents) for m in _manifests(text)]
        secrets = (manifest for manifest in found if manifest.get("kind") == "Secret")
        return Sealed({"values": to_mask(self._latest, secrets)})

    def stored_labels(self) -> list[Json]:
        """Those of each object in the newest manifest."""
        with self._reading("manifest"):
            found = [manifest for text in self._documents() for manifest in _manifests(text)]
        return [labels for manifest in found if (labels := dig(manifest, "metadata", "labels"))]

    def _documents(self) -> list[str]:
        return re.split(r"^---", self._latest.manifest, flags=re.MULTILINE)


def _manifests(text: str) -> list[Json]:
    return _flattened(load_document(text, "", last_key_wins=True))


def _flattened(document: object) -> list[Json]:
    if not isinstance(document, dict):
        return []
    kind = str(document.get("kind"))
    if not kind.endswith("List") or (kind != "List" and "items" not in document):
        return [document]
    # The items of a ConfigMapList, say, need not repeat what they are.
    header = {"apiVersion": document.get("apiVersion"), "kind": kind.removesuffix("List")}
    return [header | each for item in document.get("items") or () for each in _flattened(item)]


def _is_since(moment: str, start: str) -> bool:
    with suppress(ValueError):
        return datetime.fromisoformat(moment) >= datetime.fromisoformat(start)
    return False
