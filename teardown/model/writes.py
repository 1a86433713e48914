"""What each action writes. Permissions, the server dry run and the runner all go by this."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, assert_never

from teardown.model import actions, kinds
from teardown.model.actions import Action, Item, Mode
from teardown.model.conventions import MADE_FOR
from teardown.model.objects import Json, dig
from teardown.model.refs import GroupKind


class Write(NamedTuple):
    verb: Literal["create", "patch", "delete"]
    item: Item
    body: Json | None = None  # None if it depends on live state, or may hold secret values.


def writes(action: Action) -> Iterator[Write]:
    match action:
        case actions.Remove():
            # The collector deletes dependents for a user who may not.
            yield from (Write("delete", i) for i in action.items if action.mode == Mode.DELETE)
            yield from (Write("patch", item) for item in action.detach)
        case actions.Handover():
            for anchor in action.anchors:
                yield from (Write("patch", item) for item in anchor.adopts)
                yield Write("delete", anchor.item)
        case actions.Patch():
            yield from (Write("patch", item, action.merge) for item in action.items)
        case actions.Stop():
            yield from (Write("patch", item, _stopping(item.ref.gk)) for item in action.items)
        case actions.RemoveFinalizers():
            yield from (Write("patch", item) for item in action.items)
        case actions.Run():
            for hook in () if action.done else action.hooks:
                manifest = hook.manifest.content
                is_recipes = dig(manifest, "metadata", "annotations", MADE_FOR)
                yield Write("create", Item(hook.ref, ""), manifest if is_recipes else None)
            spent = (hook.ref for hook in action.hooks if hook.delete_on_success)
            yield from (Write("delete", Item(ref, "")) for ref in (*spent, *action.leftovers))
            yield from (Write("patch", item) for item in action.items)
        case actions.Wait():
            pass
        case _:
            assert_never(action)


def _stopping(gk: GroupKind) -> Json:
    if gk == kinds.DAEMON_SET:
        return {"spec": {"template": {"spec": {"nodeSelector": {"teardown/stopped": "true"}}}}}
    return {"spec": {"suspend": True} if gk in (kinds.JOB, kinds.CRON_JOB) else {"replicas": 0}}
