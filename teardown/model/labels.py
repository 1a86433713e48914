"""Matches labels."""

from collections.abc import Mapping

from teardown.model.objects import Json


def selects(selector: Json | None, labels: Mapping[str, str] | None) -> bool:
    """Evaluates a LabelSelector. An empty one selects everything."""
    selector, labels = selector or {}, labels or {}
    terms = selector.get("matchExpressions") or ()
    exact = (selector.get("matchLabels") or {}).items() <= labels.items()
    return exact and all(_holds(term, labels.get(term["key"])) for term in terms)


def _holds(term: Json, value: str | None) -> bool:
    match term["operator"]:
        case "In" | "NotIn" as operator:
            return bool((value in term["values"]) == (operator == "In"))
        case "Lt" | "Gt" as operator if value and value.isdecimal():
            difference = int(value) - int(term["values"][0])
            return difference < 0 if operator == "Lt" else difference > 0
    return bool(term["operator"] == ("DoesNotExist" if value is None else "Exists"))
