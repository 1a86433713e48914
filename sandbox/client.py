"""A small synchronous client on plain dicts."""

import builtins
import itertools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar, overload

import tenacity

from sandbox.api import JSON, Api
from sandbox.errors import ApiError
from sandbox.objects import (
    Kind,
    Obj,
    Objs,
    finalizers_of,
    flatten,
    has_condition,
    key_of,
    kind_of,
    type_of,
)
from sandbox.waiting import wait_until

T = TypeVar("T")
R = TypeVar("R")

_METADATA_ONLY = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
_CRD = "CustomResourceDefinition"
# Whatever is not named here goes at 0. Interceptors go last, since their backends may be down.
_APPLY_ORDER = {
    **dict.fromkeys(["Namespace", _CRD, "ClusterRole", "PriorityClass", "RuntimeClass"], -4),
    **dict.fromkeys(["ServiceAccount", "Role", "Secret", "ConfigMap"], -3),
    **dict.fromkeys(["RoleBinding", "ClusterRoleBinding", "Service"], -2),
    **dict.fromkeys(["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"], 1),
    **dict.fromkeys(["ValidatingAdmissionPolicyBinding", "APIService"], 1),
}


def in_parallel(action: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(action, items))


def _is_warming_up(error: BaseException) -> bool:
    """A new CRD's cache, or a new namespace's default account, is a moment away."""
    return isinstance(error, ApiError) and (
        error.code == 429 or "error looking up service account" in str(error)
    )


_patiently = tenacity.retry(
    retry=tenacity.retry_if_exception(_is_warming_up),
    wait=tenacity.wait_exponential(0.02, max=0.5),
    stop=tenacity.stop_after_delay(10),
    reraise=True,
)


class Client:
    """Objects are named by any dict with their apiVersion, kind, name and namespace."""

    wait_until = staticmethod(wait_until)

    def __init__(self, api: Api) -> None:
        self.api = api

    @overload
    def apply(self, objs: Obj, *, manager: str | None = None) -> Obj: ...
    @overload
    def apply(self, objs: Sequence[Objs], *, manager: str | None = None) -> list[Obj]: ...
    def apply(self, objs: Objs, *, manager: str | None = None) -> Obj | list[Obj]:
        """Server-side apply, in parallel and in a workable order. Lists may nest.

        Returns the live objects, flattened, in the order given. CRDs are established by then.
        """
        if isinstance(objs, dict):
            return self._apply(objs, manager)
        flat = list(flatten(objs))

        def rank(index: int) -> int:
            return _APPLY_ORDER.get(flat[index]["kind"], 0)

        def put(index: int) -> None:
            flat[index] = self._apply(flat[index], manager)

        for _, tier in itertools.groupby(sorted(range(len(flat)), key=rank), rank):
            in_parallel(put, list(tier))
        return flat

    @_patiently
    def _apply(self, obj: Obj, manager: str | None) -> Obj:
        live = self.api.request(
            "PATCH",
            self.api.path(obj),
            obj,
            query={"fieldManager": manager or self.api.agent, "force": "true"},
            content_type="application/apply-patch+yaml",
        )
        if obj["kind"] == _CRD:
            self.api.learn(live)
            wait_until(lambda: has_condition(self.get(obj), "Established"), str(key_of(obj)))
        return live

    @_patiently
    def create(self, obj: Obj) -> Obj:
        """POST. The server holds this for 2 s while a CRD is under 5 s old; `apply` is spared."""
        namespace = obj["metadata"].get("namespace", "default")
        return self.api.request("POST", self.api.collection_path(kind_of(obj), namespace), obj)

    def get(self, obj: Obj) -> Obj | None:
        return _unless_absent(lambda: self.api.request("GET", self.api.path(obj)))

    def existing(self, *objs: Objs) -> list[Obj]:
        """The live state of those that exist."""
        return [live for obj in flatten(objs) if (live := self.get(obj))]

    def list(
        self,
        kind: Kind,
        namespace: str | None = None,
        *,
        labels: str = "",
        metadata_only: bool = False,
    ) -> builtins.list[Obj]:
        """Empty when the kind is not served."""
        listing = _unless_absent(lambda: self.listing(kind, namespace, labels, metadata_only))
        return listing["items"] if listing else []

    @_patiently
    def listing(
        self, kind: Kind, namespace: str | None, labels: str = "", metadata_only: bool = False
    ) -> Obj:
        listing = self.api.request(
            "GET",
            self.api.collection_path(kind, namespace),
            # With a limit, the server reads etcd instead of waiting for a cache.
            query={"labelSelector": labels, "limit": "1000000"},
            accept=_METADATA_ONLY if metadata_only else JSON,
        )
        api_version, name = type_of(kind)
        stamp = {"apiVersion": api_version, "kind": name}
        return listing | {"items": [item | stamp for item in listing.get("items") or ()]}

    def patch(self, obj: Obj, patch: Obj | Sequence[Obj], subresource: str = "") -> Obj:
        """A dict is a merge patch, a list a JSON Patch."""
        style = "merge" if isinstance(patch, dict) else "json"
        path = self.api.path(obj, subresource)
        return self.api.request(
            "PATCH", path, patch, content_type=f"application/{style}-patch+json"
        )

    def delete(
        self,
        obj: Obj,
        *,
        propagation: str = "Background",
        grace: int | None = None,
        dry_run: bool = False,
    ) -> Obj | None:
        """Does not wait. Returns the server's reply, or None if the object was absent."""
        options = {
            "propagationPolicy": propagation,
            "gracePeriodSeconds": grace,
            "dryRun": ["All"] if dry_run else None,
        }
        return _unless_absent(lambda: self.api.request("DELETE", self.api.path(obj), options))

    def delete_error(self, obj: Obj) -> ApiError | None:
        """What a dry-run delete runs into; this tells when a webhook has taken effect."""
        try:
            self.delete(obj, dry_run=True)
        except ApiError as error:
            return error
        return None

    def add_finalizer(self, obj: Obj, finalizer: str) -> None:
        """`obj` is the live object; a 409 says that it is out of date."""
        if finalizer not in (present := finalizers_of(obj)):
            version = obj["metadata"]["resourceVersion"]
            meta = {"resourceVersion": version, "finalizers": [*present, finalizer]}
            self.patch(obj, {"metadata": meta})

    def remove_finalizer(self, obj: Obj, finalizer: str) -> None:
        """`obj` is the live object; a 422 says that it is out of date."""
        if finalizer in (present := finalizers_of(obj)):
            entry = f"/metadata/finalizers/{present.index(finalizer)}"
            operations = [
                {"op": "test", "path": "/metadata/uid", "value": obj["metadata"]["uid"]},
                {"op": "test", "path": entry, "value": finalizer},
                {"op": "remove", "path": entry},
            ]
            _unless_absent(lambda: self.patch(obj, operations))

    def token(self, account: Obj, *, pod: Obj | None = None) -> str:
        """A ServiceAccount's token; with `pod`, one that dies with that Pod."""
        bound = pod and {"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"]}
        spec = {"expirationSeconds": 86400, "boundObjectRef": bound}
        reply = self.api.request("POST", self.api.path(account, "token"), {"spec": spec})
        return str(reply["status"]["token"])

    def pods(self, workload: Obj) -> builtins.list[Obj]:
        labels = workload["spec"].get("template", workload)["metadata"]["labels"]
        selector = ",".join(f"{name}={value}" for name, value in labels.items())
        return self.list("Pod", workload["metadata"].get("namespace", "default"), labels=selector)

    def wait_ready(self, workload: Obj) -> builtins.list[Obj]:
        """Wait for a workload's Pods to be ready, and return them."""

        def ready() -> builtins.list[Obj] | None:
            pods = [pod for pod in self.pods(workload) if has_condition(pod, "Ready")]
            return pods if len(pods) >= workload["spec"].get("replicas", 1) else None

        return wait_until(ready, f"the Pods of {key_of(workload)}")

    def wait_finalizer(self, objs: Objs, finalizer: str) -> None:
        def holds(obj: Obj) -> bool:
            return any(finalizer in finalizers_of(live) for live in self.existing(obj))

        _wait_each(objs, holds, f"to have the finalizer {finalizer}")

    def wait_gone(self, *objs: Objs, timeout: float = 30) -> None:
        _wait_each(objs, lambda obj: not self.get(obj), "to go", timeout)


def _wait_each(objs: Objs, test: Callable[[Obj], bool], what: str, timeout: float = 30) -> None:
    for obj in flatten(objs):
        wait_until(partial(test, obj), f"{key_of(obj)} {what}", timeout)


def _unless_absent(request: Callable[[], Obj]) -> Obj | None:
    try:
        return request()
    except ApiError as error:
        if error.code == 404:
            return None
        raise
