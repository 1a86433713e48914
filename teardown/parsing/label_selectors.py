"""Reads the text form of a label selector."""

import re

from teardown.model.errors import BadInput
from teardown.model.objects import Json

_VALUE = r"(?:[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?)"
_KEY = rf"((?:[a-z0-9][a-z0-9.-]*/)?{_VALUE})"
_FORMS = (
    rf"(?P<operator>!?)\s*{_KEY}",
    rf"{_KEY}\s*(?P<operator>==?|!=)\s*(?P<values>{_VALUE}?)",
    rf"{_KEY}\s*(?P<operator>[<>])\s*(?P<values>\d+)",
    rf"{_KEY}\s+(?P<operator>in|notin)\s*\((?P<values>\s*{_VALUE}?\s*(,\s*{_VALUE}?\s*)*)\)",
)
_OPERATORS = {"": "Exists", "!": "DoesNotExist", "!=": "NotIn", "notin": "NotIn"}
_OPERATORS |= {"=": "In", "==": "In", "in": "In", "<": "Lt", ">": "Gt"}


def parse_selector(text: str) -> Json:
    """The same as a LabelSelector object."""
    terms = []
    for part in map(str.strip, re.split(r",(?![^(]*\))", text)):
        match = next(filter(None, (re.fullmatch(form, part, re.ASCII) for form in _FORMS)), None)
        if match is None:
            raise BadInput(f"'{text}' is not a label selector, such as app=web,tier!=db.")
        values = [value.strip() for value in match.groupdict().get("values", "").split(",")]
        key = match[1 if "values" in match.groupdict() else 2]
        terms.append({"key": key, "operator": _OPERATORS[match["operator"]], "values": values})
    return {"matchExpressions": terms}
