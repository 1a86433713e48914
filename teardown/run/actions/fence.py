"""A temporary admission policy that stops owner references to given objects being written back."""

import asyncio
import hashlib
import time
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import DecodeError, json

from teardown.cluster.api import Api
from teardown.cluster.errors import ApiError
from teardown.model import kinds
from teardown.model.actions import Item
from teardown.model.causes import Cause, Code
from teardown.model.events import Notice
from teardown.model.objects import Json, Obj
from teardown.model.refs import Ref
from teardown.run.state import Blocked, RunState

_LABEL = "teardown/fence"
_EXPIRES = "teardown/expires"
_OWNERS = "teardown/owners"
_UIDS_PER_RULE = 1000  # The server limits an expression to 100,000 characters.
_OWNERS_RECORDED = 200
_LONGEST_LIFE = 24 * 3600
_ACTIVATION = 15.0
_CONFIRMATIONS = 3  # Each of several API servers learns of the policy by itself.


class Fence:
    """The policy and its binding, for one set of owners."""

    def __init__(self, run: RunState, owners: list[Obj]) -> None:
        self._run = run
        self._owners = sorted(owners, key=lambda obj: obj.uid)
        # The same owners give the same name, so a rerun takes over an earlier run's fence.
        digest = hashlib.sha256("".join(obj.uid for obj in self._owners).encode()).hexdigest()
        self.name = f"teardown-fence-{digest[:16]}"

    async def set(self) -> None:
        api = self._run.api
        binding = {"policyName": self.name, "validationActions": ["Deny"]}
        for gk, spec in ((kinds.POLICY, self._policy()), (kinds.POLICY_BINDING, binding)):
            ref, metadata = Ref(*gk, "", self.name), self._metadata()
            manifest = {
                "apiVersion": f"{gk[0]}/v1",
                "kind": gk[1],
                "metadata": metadata,
                "spec": spec,
            }
            try:
                await api.create(ref, manifest)
            except ApiError as error:
                if error.status != 409:
                    raise
                with suppress(ApiError):
                    if earlier := await api.get(ref):
                        await api.patch(earlier, {"metadata": metadata})
        await self._confirm()

    async def lift(self) -> None:
        await _lift(self._run.api, self.name)

    def _metadata(self) -> Json:
        expires = (
            min(self._run.expires, time.time() + _LONGEST_LIFE) + self._run.plan.options.settle
        )
        annotations = {_EXPIRES: datetime.fromtimestamp(expires, UTC).isoformat(timespec="seconds")}
        if len(self._owners) <= _OWNERS_RECORDED:
            annotations[_OWNERS] = json.encode([Item(o.ref, o.uid) for o in self._owners]).decode()
        return {"name": self.name, "labels": {_LABEL: "true"}, "annotations": annotations}

    def _policy(self) -> Json:
        uids = [obj.uid for obj in self._owners]
        batches = (
            uids[start : start + _UIDS_PER_RULE] for start in range(0, len(uids), _UIDS_PER_RULE)
        )
        every = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"]}
        return {
            # A fault in the policy must never block the cluster's other writes.
            "failurePolicy": "Ignore",
            # Only updates: a finalizer may still need to create a cleanup Job that its object owns.
            "matchConstraints": {"resourceRules": [every | {"operations": ["UPDATE"]}]},
            "validations": [
                {
                    "message": "teardown is removing this owner and keeping its dependents",
                    "expression": "!has(object.metadata.ownerReferences) || "
                    "object.metadata.ownerReferences.all(new, "
                    f"!(new.uid in {json.encode(batch).decode()}) || "
                    "has(oldObject.metadata.ownerReferences) && "
                    "oldObject.metadata.ownerReferences.exists(old, old.uid == new.uid))",
                }
                for batch in batches
            ],
        }

    async def _confirm(self) -> None:
        """Tries, as a dry run, to make an owner own itself, until the fence denies it."""
        owner, api = self._owners[0], self._run.api
        kind = await api.kind(owner.ref.gk)
        reference = {
            "apiVersion": kind.api_version,
            "kind": kind.kind,
            "name": owner.ref.name,
            "uid": owner.uid,
        }
        deadline, confirmed, last = time.monotonic() + _ACTIVATION, 0, "the write was accepted"
        while confirmed < _CONFIRMATIONS:
            try:
                await api.patch(owner, {"metadata": {"ownerReferences": [reference]}}, dry_run=True)
                confirmed = 0
            except ApiError as error:
                last = str(error)
                confirmed = confirmed + 1 if self.name in last or error.means(404) else 0
            if not confirmed:
                if time.monotonic() > deadline:
                    summary = (
                        f"The fence for {owner.ref} did not take effect, so it was not deleted"
                    )
                    raise Blocked(Cause(Code.UNFENCED, summary, owner.ref, (last,)))
                await asyncio.sleep(0.1)


async def _lift(api: Api, name: str) -> None:
    for gk in (kinds.POLICY_BINDING, kinds.POLICY):
        if obj := await api.get(Ref(*gk, "", name)):
            await api.delete(obj.ref, obj.uid)


async def lift_abandoned(run: RunState) -> None:
    """Removes fences that a killed run left, once they have expired or their owners have gone."""
    if not run.snapshot.catalog.get(kinds.POLICY):
        return
    with suppress(ApiError):  # Most users may not list policies, and then have set none.
        policies, _ = await run.api.list_all(kinds.POLICY, "", labelSelector=_LABEL)
        for policy in policies:
            if await _is_abandoned(run, policy):
                await _lift(run.api, policy.ref.name)
                run.emit(Notice(f"Removed {policy.ref}, which an earlier run left."))


async def _is_abandoned(run: RunState, policy: Obj) -> bool:
    try:
        if datetime.fromisoformat(policy.annotations[_EXPIRES]).timestamp() < time.time():
            return True
        owners = json.decode(policy.annotations[_OWNERS], type=list[Item])
    except (KeyError, ValueError, DecodeError):
        return False
    for owner in owners:
        live = await run.api.get(owner.ref) if run.snapshot.catalog.get(owner.ref.gk) else None
        if live and live.uid == owner.uid:
            return False
    await asyncio.sleep(run.plan.options.settle)
    return True
