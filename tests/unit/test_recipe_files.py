"""The shipped recipes, the schema, and what a mistake in a recipe is answered with."""

import json
import re
from pathlib import Path

import jsonschema
import pytest

from teardown.model.errors import BadInput
from teardown.parsing.documents import load_document
from teardown.recipes.loader import load
from teardown.recipes.shipped import shipped_files
from teardown.recipes.validation import schema

ROOT = Path(__file__).parents[2]
DOCS = (ROOT / "docs/recipes.md").read_text()
EXAMPLE = re.search(r"```yaml\n(.*?)```", DOCS, re.DOTALL)[1]
PATCH, SECRETS, LEAK = "- do: patch", "objects: [{kind: Secret}]", ", merge: {data: {k: eA==}}"
STEP = "- {{do: {}, why: w, {}}}\n    " + PATCH
JOB = "- {{do: job, why: w, name: j, namespace: x, spec: {{template: {}}}}}\n    " + PATCH


def test_the_published_schema_is_current(cli):
    printed = cli("recipes", "--schema", expect=0).stdout
    published = (ROOT / "plans/recipe.schema.json").read_text()
    assert published == printed, "Run: teardown recipes --schema > plans/recipe.schema.json"
    jsonschema.Draft202012Validator.check_schema(json.loads(printed))


@pytest.mark.parametrize("name", shipped_files())
def test_a_shipped_recipe_is_valid_and_documented(name):
    path = shipped_files()[name]
    recipe = load(path)
    jsonschema.validate(load_document(path.read_text(), name), schema())
    assert recipe.name == name
    assert re.search(r"\d", recipe.upstream)
    assert f"| `{name}` |" in DOCS


def test_the_documented_example_loads(tmp_path):
    (tmp_path / "dams.yaml").write_text(EXAMPLE)
    assert load(tmp_path / "dams.yaml").name == "dams"
    jsonschema.validate(load_document(EXAMPLE, "example"), schema())


def test_recipes_are_listed_and_printed_without_a_cluster(cli):
    listed = [line.split()[0] for line in cli("recipes", expect=0).stdout.splitlines()]
    assert listed == list(shipped_files())
    assert cli("recipes", "hnc", expect=0).stdout == shipped_files()["hnc"].read_text()
    assert "Did you mean: hnc?" in cli("recipes", "HNC", expect=2).stderr


@pytest.mark.parametrize(
    ("right", "wrong", "field", "expected"),
    [
        ("preserve:", "preserv:", "preserv", "Did you mean `preserve`?"),
        ("summary:", "colour: red\nsummary:", "colour", "one of: format, name, summary,"),
        ("untilNone", "until_none", "preserve.steps[1].until_none", "mean `untilNone`?"),
        ("do: patch", "do: shell", "preserve.steps[0].do", "delete, patch, wait, stop,"),
        ("do: patch", "do: Patch", "preserve.steps[0].do", "Did you mean `patch`?"),
        ("- do: patch\n      why", "- why", "preserve.steps[0].do", "required. Expected one of"),
        ("format: 1", "format: 2", "format", "Expected one of: 1"),
        ("format: 1\n", "", "format", "This field is required"),
        ("name: dams\n", "name: Dams\n", "name", "matching regex"),
        ("among: staying", "among: all", "preserve.refuse[0].objects[0].among", "cluster, plan"),
        ("risk: in-use", "risk: any", "preserve.refuse[0].risk", "in-use, managed-data"),
        ("objects: [*dam]", "objects: *dam", "preserve.steps[0].objects", "a list, got a mapping"),
        ("objects: [*dam]", "objects: []", "preserve.steps[0].objects", "not empty"),
        ("objects: [*dam]", "objects: [Dam]", "preserve.steps[0].objects[0]", "a mapping, got"),
        ('"true"', "true", "preserve.keep[0].objects[0].labels", "Put the value in quotes"),
        ("kind: Secret", "kind: secret", "preserve.keep[0].objects[0].kind", "`Kind.group`"),
        ("kind: Secret", "kind: v1/Secret", "preserve.keep[0].objects[0].kind", "`Kind.group`"),
        ("labels:", "fields:", "preserve.keep[0].objects[0].fields", "Only the metadata"),
        ("status.phase", "metadata.name", "preserve.steps[1].untilNone[0].fields", "outside"),
        (PATCH, STEP.format("stop", SECRETS), "preserve.steps[0].objects[0].kind", "a workload"),
        (PATCH, STEP.format("patch", SECRETS + LEAK), "preserve.steps[0].merge.data", "values"),
        (PATCH, JOB.format("x"), "preserve.steps[0].spec.template", "a mapping, got text"),
        (
            PATCH,
            JOB.format("{spec: {containers: {name: a}}}"),
            "preserve.steps[0].spec.template.spec.containers",
            "a list, got a mapping",
        ),
        (EXAMPLE, "", "top level", "Expected a mapping, got nothing"),
    ],
    ids=range(24),
)
def test_a_mistake_names_the_file_the_field_and_what_was_expected(
    tmp_path, right, wrong, field, expected
):
    path = tmp_path / "dams.yaml"
    path.write_text(EXAMPLE.replace(right, wrong, 1))
    with pytest.raises(BadInput) as caught:
        load(path)
    assert str(caught.value).startswith(f"{path}: {field}: ")
    assert expected in str(caught.value)


def test_a_mistake_exits_2_before_any_cluster_is_contacted(cli, tmp_path):
    (tmp_path / "dams.yaml").write_text(EXAMPLE.replace("do: patch", "do: shell"))
    result = cli("plan", "--recipe", "dams.yaml", cwd=tmp_path, expect=2)
    assert "dams.yaml: preserve.steps[0].do: 'shell' is not valid" in result.stderr
