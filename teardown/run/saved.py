"""Saved plans: their file format, and whether one still fits the cluster."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from teardown.cluster.api import Api
from teardown.model import words
from teardown.model.actions import Mode, Remove, Run, seal_nothing, unseal_nothing
from teardown.model.errors import BadInput
from teardown.model.plan import FORMAT, KIND, Plan, Risk, SavedPlan
from teardown.model.refs import Ref
from teardown.parsing.documents import load_document
from teardown.planner.rules.origins import Origins
from teardown.run.planning import Prepared, prepare

_OPENING = 200  # A plan states its kind within this many bytes.


class _Header(msgspec.Struct):
    kind: str = ""
    format: int = 0


def save(path: Path, saved: SavedPlan) -> None:
    text = json.dumps(msgspec.to_builtins(saved, enc_hook=unseal_nothing), ensure_ascii=False)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # The name of a manifest file need not be valid text.
        path.write_text(text + "\n", encoding="utf-8", errors="replace")
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None


def is_plan(path: Path) -> bool:
    """Of any format, whole or damaged."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return bool(re.search(rf'\bkind"?: *"?{KIND}\b'.encode(), file.read(_OPENING)))
    return False


def set_aside(path: Path) -> Path:
    """Renames a plan after the time at which it was saved."""
    stamp = datetime.fromtimestamp(path.stat().st_mtime, UTC).strftime("%Y%m%dT%H%M%SZ")
    return path.rename(f"{path}.{stamp}.old")


def load(path: Path) -> SavedPlan:
    try:
        data = path.read_bytes()
        is_json = data.lstrip().startswith(b"{")
        document = msgspec.json.decode(data) if is_json else load_document(data, str(path))
        header = msgspec.convert(document if isinstance(document, dict) else {}, _Header)
        if header.kind != KIND:
            raise BadInput(f"{path} is not a saved plan. For a manifest, use -f {path}.")
        if header.format != FORMAT:
            raise BadInput(
                f"{path} has plan format {header.format}, and this teardown reads format "
                f"{FORMAT}. Upgrade teardown, or plan again."
            )
        return msgspec.convert(document, SavedPlan, dec_hook=seal_nothing)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{path} is damaged: {error}. Plan again.") from None


async def resume(api: Api, saved: SavedPlan) -> Prepared:
    """Plans afresh from the saved request, and refuses whatever the saved plan did not show."""
    old = saved.plan
    remnants = [
        item.ref
        for step in old.steps
        if isinstance(step.action, Remove) and step.action.mode == Mode.OWNED
        for item in step.action.items
    ]
    fresh = await prepare(api, saved.request, old.options, cluster=old.cluster, remnants=remnants)
    risks = (*fresh.plan.risks, *_drift(old, fresh))
    return fresh._replace(plan=replace(fresh.plan, risks=risks))


def _drift(old: Plan, fresh: Prepared) -> Iterator[Risk]:
    shown = {item.ref: item.uid for item in old.items()}
    context, origins, hooks = fresh.context, Origins(fresh.context), _hooks(old)
    new = [
        item.ref
        for step in fresh.plan.steps
        for item in step.removes
        if shown.get(item.ref) != item.uid
        and not _is_churn(fresh, item.ref)
        and item.ref not in hooks
        and (
            item.ref in context.selection.picks
            or not origins.makers(context.snapshot.by_ref[item.ref])
        )
    ]
    accepted = {(risk.name, chain[-1]) for risk in old.risks for chain in risk.chains}
    names = {risk.name for risk in old.risks}
    allowed = [risk for risk in fresh.plan.risks if risk.name in old.options.allow]
    exposed = {c[-1] for risk in allowed for c in risk.chains if (risk.name, c[-1]) not in accepted}
    actions = _other_work(fresh.plan) - _other_work(old)
    for refs, change in (
        ([ref for ref in new if ref in shown], "Replaced by a namesake"),
        ([ref for ref in new if ref not in shown], "New"),
        (sorted(exposed.difference(new)), "Newly at risk"),
        (sorted(actions.difference(new)), "Newly to be changed"),
    ):
        if refs:
            summary = f"{change} since the plan was saved: {words.describe(refs)}. Plan again."
            yield Risk("changed", summary, tuple((ref,) for ref in refs))
    for risk in allowed:
        if risk.name not in names and not risk.chains:
            yield Risk("changed", f"New since the plan was saved: {risk.summary} Plan again.")


def _is_churn(fresh: Prepared, ref: Ref) -> bool:
    """An owned object, or a Pod on its way out: these come and go by themselves."""
    context = fresh.context
    entry = context.reach.entries[ref]
    return bool(entry.obj.owners) and context.ownership.mode(entry) != Mode.DELETE


def _other_work(plan: Plan) -> set[Ref]:
    """What the plan changes or creates without removing it."""
    removed = {item.ref for item in plan.items()}
    actions = [step.action for step in plan.steps]
    return _hooks(plan) | {item.ref for action in actions for item in action.items} - removed


def _hooks(plan: Plan) -> set[Ref]:
    runs = (step.action for step in plan.steps if isinstance(step.action, Run))
    return {hook.ref for action in runs for hook in action.hooks}
