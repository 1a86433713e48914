"""What each argument and option can be completed to."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import click
from click.shell_completion import CompletionItem

from teardown.model.risks import RISKS

Items = list[CompletionItem]
Completer = Callable[[click.Context, click.Parameter, str], Items]


def _matching(values: Iterable[str], typed: str) -> Items:
    """A `stem` is the start of a word, so the shell adds no space after it."""
    return [
        CompletionItem(value, "stem" if value.endswith("/") else "plain")
        for value in sorted(set(values))
        if value.startswith(typed)
    ]


def _values(ctx: click.Context) -> dict[str, Any]:
    """The options typed so far. The shell has not expanded `~` and variables in them yet."""

    def expanded(value: Any) -> Any:
        return os.path.expandvars(value) if isinstance(value, str) else value

    values = {name: expanded(value) for name, value in ctx.params.items()}
    return values | {"kubeconfig": os.path.expanduser(values.get("kubeconfig") or "")}  # noqa: PTH111


def or_files(complete: Completer) -> Completer:
    def completer(ctx: click.Context, param: click.Parameter, typed: str) -> Items:
        is_path = typed.startswith((".", "/", "~"))
        return ([] if is_path else complete(ctx, param, typed)) or [CompletionItem(typed, "file")]

    return completer


def comma_separated(complete: Completer) -> Completer:
    def completer(ctx: click.Context, param: click.Parameter, typed: str) -> Items:
        head, comma, last = typed.rpartition(",")
        given = {*head.split(","), *(ctx.params.get(param.name or "") or ())}
        return [
            CompletionItem(head + comma + item.value, item.type, item.help)
            for item in complete(ctx, param, last)
            if item.value not in given
        ]

    return completer


def from_cluster(question: str) -> Completer:
    """`question` names a function of `live`, which is imported only when it is asked."""

    def completer(ctx: click.Context, _: click.Parameter, typed: str) -> Items:
        from teardown.cli.completion import live

        return _matching(live.ask(getattr(live, question), _values(ctx), typed), typed)

    return completer


def risks(_: click.Context, __: click.Parameter, typed: str) -> Items:
    return [CompletionItem(name, help=why) for name, why in RISKS.items() if name.startswith(typed)]


def recipes(_: click.Context, __: click.Parameter, typed: str) -> Items:
    from teardown.recipes.shipped import shipped_files

    return _matching(shipped_files(), typed)


def contexts(ctx: click.Context, _: click.Parameter, typed: str) -> Items:
    from teardown.cluster.kubeconfig import context_names

    return _matching(context_names(_values(ctx)["kubeconfig"]), typed)
