"""Label selectors, as the client applies them where a server does not."""

import pytest

from teardown.model.errors import BadInput
from teardown.model.objects import selects
from teardown.parsing.label_selectors import parse_selector

LABELS = {"app": "web", "example.org/tier": "2", "empty": ""}
MATCHING = ["app", "!db", "app=web", "app == web", "app!=db", "other!=x", "empty="]
MATCHING += ["app in (db, web),example.org/tier>1", "other notin (a,b)", "example.org/tier<3"]
OTHERS = ["db", "!app", "app=we", "app!=web", "app in (db)", "app=web,db", "app>1", "other="]


@pytest.mark.parametrize("text", MATCHING + OTHERS)
def test_a_selector_matches_as_the_server_would(text):
    assert selects(parse_selector(text), LABELS) == (text in MATCHING)


@pytest.mark.parametrize("text", ["", "app=web,", "app in web", "=web", "app=a b", "app>x"])
def test_anything_else_is_bad_input(text):
    with pytest.raises(BadInput, match="not a label selector"):
        parse_selector(text)
