"""Builds YAML documents from libyaml's events.

PyYAML's own composer builds every node, has no limit on aliases, and overflows the C stack on
deep nesting. This one passes over what the caller does not want, and keeps the limits.
"""

import base64
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from yaml import (
    AliasEvent,
    CBaseLoader,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    MarkedYAMLError,
    ScalarEvent,
    SequenceEndEvent,
)
from yaml.reader import ReaderError

from teardown.parsing.nodes import MAX_DEPTH, TOO_DEEP, Fields, Malformed, Shape, Unquoted

MAX_ALIAS_CHARACTERS = 16 * 2**20
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_TYPED_TAGS = frozenset(f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float"))
_BINARY_TAG = "tag:yaml.org,2002:binary"
_KEY_NOT_TEXT = "a key must be text, not a mapping or a list"


def yaml_documents(text: str, shape: Shape) -> Iterator[tuple[int, Any]]:
    """Each document with its first line."""
    # kubectl accepts two things that joining files leaves: a byte-order mark, and ---#.
    text = text.replace("\n\ufeff", "\n").replace("\n---#", "\n--- #")
    encoded = text.encode(errors="surrogatepass")
    try:
        yield from _Composer(encoded).documents(shape)
    except ReaderError as error:
        line = encoded.count(b"\n", 0, error.position) + 1
        raise Malformed(line, f"not valid YAML: {error.reason}") from None
    except UnicodeDecodeError:
        # PyYAML gives no position for a tag whose %-escapes are not UTF-8.
        line = re.split(r"!\S{0,200}%", text, maxsplit=1)[0].count("\n") + 1
        raise Malformed(line, "not valid YAML: bad tag; quote a value that starts with !") from None
    except MarkedYAMLError as error:
        reason = f"not valid YAML: {error.problem}"
        if "nesting depth" in reason:
            # libyaml reads ahead, so it may reach its own, higher limit first.
            reason = TOO_DEEP
        elif error.context_mark:
            reason += f" ({error.context} from line {error.context_mark.line + 1})"
        raise Malformed(error.problem_mark.line + 1 if error.problem_mark else 1, reason) from None


class _Anchored(NamedTuple):
    value: Any
    characters: int
    height: int


class _Composer:
    """Builds the wanted parts of each document, within the limits on depth and aliases."""

    def __init__(self, encoded: bytes) -> None:
        self._next: Callable[[], Any] = CBaseLoader(encoded).get_event
        self._anchors: dict[str, _Anchored] = {}
        self._alias_characters = 0
        self._deepest = 0
        # The last event of the value just built.
        self._closing: Any = None

    def documents(self, shape: Shape) -> Iterator[tuple[int, Any]]:
        for event in iter(self._next, None):
            if type(event) is DocumentStartEvent:
                self._anchors.clear()
                root = self._next()
                yield _line(root), self._build(root, shape, 0)

    def _build(self, event: Any, shape: Shape, depth: int) -> Any:
        if event.anchor is not None:
            if type(event) is AliasEvent:
                return self._alias(event, depth)
            return self._anchor(event, depth)
        if type(event) is ScalarEvent:
            if event.tag in _TYPED_TAGS or not (event.tag or event.style):
                return None if event.value in _NULLS else Unquoted(event.value)
            return _binary(event) if event.tag == _BINARY_TAG else event.value
        depth += 1
        if depth > self._deepest:
            self._reach(depth, event)
        if type(event) is MappingStartEvent:
            return self._mapping(event, shape, depth)
        items = []
        while type(event := self._next()) is not SequenceEndEvent:
            items.append(self._build(event, shape, depth))
        self._closing = event
        return items

    def _mapping(self, start: Any, shape: Shape, depth: int) -> Fields:
        fields = Fields()
        fields.line = _line(start)
        written = set()
        read = self._next
        while type(event := read()) is not MappingEndEvent:
            simple = type(event) is ScalarEvent and event.anchor is None
            key = event.value if simple else self._key(event, depth)
            if key == "<<" and simple and not event.style:
                _merge(fields, self._build(read(), shape, depth), _line(event))
            elif shape is None or key in shape:
                value = self._build(read(), shape and shape[key], depth)
                if key in written:
                    fields.repeated_at = _line(event)
                    fields.override(key, value, fields.repeated_at)
                else:
                    fields[key] = value
                    written.add(key)
            else:
                self._skip(depth)
        self._closing = event
        return fields

    def _key(self, event: Any, depth: int) -> str:
        key = self._build(event, None, depth)
        if not isinstance(key, str):
            raise Malformed(_line(event), _KEY_NOT_TEXT)
        return str(key)

    def _skip(self, floor: int) -> None:
        """Pass over one value. Nearly all of a manifest goes through this loop."""
        read = self._next
        depth = floor
        previous = None
        while True:
            event = read()
            kind = type(event)
            if kind is ScalarEvent and event.anchor is None:
                pass
            elif kind is MappingEndEvent or kind is SequenceEndEvent:
                depth -= 1
            elif event.anchor is not None:
                self._build(event, None, depth)
                kind = ScalarEvent
            elif previous is MappingStartEvent:
                # This is how YAML reads the {{ of a template.
                raise Malformed(_line(event), _KEY_NOT_TEXT)
            else:
                depth += 1
                if depth > self._deepest:
                    self._reach(depth, event)
            if depth == floor:
                return
            previous = kind

    def _anchor(self, event: Any, depth: int) -> Any:
        """Build all of the value, since an alias may want any part, and note its full size."""
        name, event.anchor = event.anchor, None
        expanded, deepest = self._alias_characters, self._deepest
        self._deepest, self._closing = depth, event
        value = self._build(event, None, depth)
        span = self._closing.end_mark.index - event.start_mark.index
        characters = span + self._alias_characters - expanded
        self._anchors[name] = _Anchored(value, characters, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            reason = "an alias has no finished anchor before it; quote a value that starts with *"
            raise Malformed(_line(event), reason)
        self._alias_characters += anchored.characters
        if self._alias_characters > MAX_ALIAS_CHARACTERS:
            reason = f"aliases add more than {MAX_ALIAS_CHARACTERS >> 20} MiB, which is the limit"
            raise Malformed(_line(event), reason)
        self._reach(depth + anchored.height, event)
        return anchored.value

    def _reach(self, depth: int, event: Any) -> None:
        if depth > MAX_DEPTH:
            raise Malformed(_line(event), TOO_DEEP)
        self._deepest = max(depth, self._deepest)


def _merge(fields: Fields, merged: Any, line: int) -> None:
    """Apply a << key as Kubernetes does: unlike the YAML standard, it beats keys above it."""
    sources = merged if isinstance(merged, list) else [merged]
    if not all(isinstance(source, Fields) for source in sources):
        raise Malformed(line, "<< takes a mapping or a list of mappings")
    first_wins = {key: value for source in reversed(sources) for key, value in source.items()}
    for key, value in first_wins.items():
        fields.override(key, value, line)


def _binary(event: Any) -> str:
    try:
        return base64.b64decode(event.value).decode(errors="replace")
    except ValueError:
        raise Malformed(_line(event), "a !!binary value is not valid base64") from None


def _line(event: Any) -> int:
    line: int = event.start_mark.line
    return line + 1
