"""Small pieces of English that plans and views share."""

from collections import Counter
from collections.abc import Collection, Iterable

from teardown.model.refs import Ref


def count(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    if noun.endswith(("s", "x", "ch", "sh")):
        return f"{number:,} {noun}es"
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{number:,} {noun[:-1]}ies"
    return f"{number:,} {noun}s"


def agree(things: Collection[object], one: str, several: str) -> str:
    return one if len(things) == 1 else several


def some(texts: Iterable[object], limit: int = 3) -> str:
    """The first few, in the order given, and how many more there are."""
    distinct = list(dict.fromkeys(map(str, texts)))
    shown = ", ".join(distinct[:limit])
    return shown if len(distinct) <= limit else f"{shown} and {len(distinct) - limit:,} more"


def describe(refs: Collection[Ref]) -> str:
    """One object by name, or several by kind."""
    if len(refs) == 1:
        return str(next(iter(refs)))
    kinds = Counter(ref.kind for ref in refs)
    ranked = sorted(kinds.items(), key=lambda pair: (-pair[1], pair[0]))
    return some(count(number, kind) for kind, number in ranked)


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 2:
        return f"{round(seconds)} s"
    return f"{minutes} min {rest} s" if rest else f"{minutes} min"
