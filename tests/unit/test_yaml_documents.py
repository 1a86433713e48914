import pytest

from teardown.model.errors import BadInput
from teardown.parsing.documents import load_document
from teardown.parsing.nodes import MAX_BYTES, MAX_DEPTH


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("y", True),
        ("Off", False),
        ("yEs", "yEs"),
        ("~", None),
        ("", None),
        ("0755", 493),
        ("0o17", 15),
        ("089", 89),
        ("0x1F", 31),
        ("1_000", 1000),
        ("1e3", 1000),
        ("1.5", 1.5),
        ("1.2.3", "1.2.3"),
        ("12:30", "12:30"),
        ("2024-01-01T10:00:00Z", "2024-01-01T10:00:00Z"),
        ("=", "="),
        ("'1'", "1"),
        ("!!str 1", "1"),
        ("! 1", "1"),
        ("!!int '3'", 3),
        ("!!binary aGk=", "hi"),
        ("!!python/name:os.getcwd x", "x"),
        pytest.param("9" * 5000, "9" * 5000, id="huge"),
    ],
)
def test_scalars_are_read_as_kubernetes_reads_them(written, value):
    loaded = load_document(f"v: {written}", "f")["v"]
    assert (loaded, type(loaded)) == (value, type(value))


def test_keys_stay_as_written():
    assert load_document("{on: 1, 80: 2, null: 3}", "f") == {"on": 1, "80": 2, "null": 3}


def test_json_keeps_its_types():
    loaded = load_document('{"a":\t[1, 2.5, "3", true, null, "\\ud83d\\ude00"]}', "f")
    assert loaded == {"a": [1, 2.5, "3", True, None, "\N{GRINNING FACE}"]}


def test_aliases_become_separate_plain_copies():
    loaded = load_document("a: &x {k: [1]}\nb: *x", "f")
    assert loaded["a"] == loaded["b"] == {"k": [1]}
    assert loaded["a"]["k"] is not loaded["b"]["k"]
    assert type(loaded["b"]) is dict


@pytest.mark.parametrize(
    ("mapping", "value"), [("{<<: *a, k: 3}", 3), ("{<<: [*a, *b]}", 1), ("{k: 3, <<: *b}", 2)]
)
def test_merge_keys_take_effect_in_kubectls_order(mapping, value):
    assert load_document(f"a: &a {{k: 1}}\nb: &b {{k: 2}}\nc: {mapping}", "f")["c"] == {"k": value}


def test_empty_documents_do_not_count():
    assert load_document("# nothing\n", "f") is None
    assert load_document("---\n---\na: 1\n---\n", "f") == {"a": 1}


def test_a_repeated_key_can_be_allowed():
    assert load_document("a: 1\na: 2", "f", last_key_wins=True) == {"a": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:\n  b: 1\n  b: 1", "f:3: a key is given twice"),
        ('{"a":\n{"b": 1, "b": 2}}', "f:2: a key is given twice"),
        ("a: 1\n---\nb: 2", "f:3: a second document"),
        ("a: &x [*x]", "f:1: an alias has no finished anchor"),
        ("a:\n  <<: 1", "f:2: << takes a mapping"),
        ("a:\n\tb: 1", "f:2: .*spaces, not tabs"),
        ("```yaml\na: 1\n```", "f:1: .*Markdown fence"),
        ("a:\xa01\nb: 2", "f:2: .*non-breaking space"),
        ("a: 1\nb: !%ED%A0%80 x", "f:2: .*bad tag"),
        ("[a]: 1", "f:1: a key must be text"),
        ("a: !!binary a", "f:1: a !!binary value"),
        ("é: é\nb: \x1b", "f:2: not valid YAML: control characters"),
        ("a: 1\nb: \ud800", "f:2: not valid YAML"),
        (b"a: 1\nb: \xe9\n", "f:2: not valid utf-8"),
    ],
)
def test_faults_name_the_line(text, message):
    with pytest.raises(BadInput, match=message):
        load_document(text, "f")


@pytest.mark.parametrize(
    ("opening", "closing"), [("[", "]"), ('{"a":', "}"), ("- ", ""), ("&a {a: ", "}")]
)
def test_nesting_is_limited(opening, closing):
    assert load_document(opening * MAX_DEPTH + "1" + closing * MAX_DEPTH, "f")
    for depth in (MAX_DEPTH + 1, 200_000):
        with pytest.raises(BadInput, match="levels deep"):
            load_document(opening * depth + "1" + closing * depth, "f")


def test_nesting_through_keys_and_aliases_is_limited():
    chain = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(MAX_DEPTH))
    for text in (chain, "&a {? " * 10_000):
        with pytest.raises(BadInput, match="levels deep"):
            load_document(text, "f")


def test_alias_expansion_is_limited():
    levels = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))
    for text in ("a0: &a0 x\n" + levels, f"a: &a {'x' * 2**20}\nb: [{'*a,' * 100}]"):
        with pytest.raises(BadInput, match="aliases add more than 16 MiB"):
            load_document(text, "f")


def test_size_is_limited():
    with pytest.raises(BadInput, match="larger than 64 MiB"):
        load_document(bytes(MAX_BYTES + 1), "f")
