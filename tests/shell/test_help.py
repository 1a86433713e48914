import os
import re
import shlex
from importlib.metadata import version
from pathlib import Path

import click
import pytest

from sandbox import binaries, commands
from teardown.cli import help as layout
from teardown.cli.main import main
from teardown.model.risks import RISKS

REFERENCE = Path(__file__).parents[2] / "docs" / "commands.md"
COMMANDS = {"": main, **main.commands}
HEAVY = {"aiohttp", "asyncio", "importlib.metadata", "kubernetes", "rich", "ssl", "tenacity"}


def options_of(command):
    params = command.get_params(click.Context(command))
    return [param for param in params if isinstance(param, click.Option)]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_80_columns_and_its_examples_parse(cli, name):
    text = cli(*name.split(), "--help", env={"COLUMNS": 80}, expect=0).stdout
    assert max(map(len, text.splitlines())) <= 80
    assert all(flag in text for option in options_of(COMMANDS[name]) for flag in option.opts)
    examples = text.partition("Examples:\n")[2].partition("\n\n")[0].splitlines()
    assert examples
    for example in examples:
        command, *args = shlex.split(re.search(r"teardown ([^|>)]*)", example)[1])
        main.commands[command].make_context(command, args)


@pytest.mark.parametrize("name", ["plan", "apply", "why"])
def test_every_option_has_a_section(name):
    options = [option for option in options_of(COMMANDS[name]) if "--help" not in option.opts]
    assert [option.name for option in options if option.section == layout.OTHER] == []


def test_the_reference_has_a_row_for_everything():
    text = REFERENCE.read_text()
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", text, re.MULTILINE))
    documented = set(re.findall(r"[\w-]+", first_cells))
    flags = {flag for c in COMMANDS.values() for option in options_of(c) for flag in option.opts}
    codes = {code for codes in layout.EXIT_CODES for code in codes.split(", ")}
    assert {*flags, *main.commands, *RISKS, *codes} - documented == set()
    assert {word for word in documented if word.startswith("--")} - flags == set()


def imported(cli, *args, env=None):
    log = cli(*args, env={"PYTHONPROFILEIMPORTTIME": 1, **(env or {})}, expect=0).stderr
    modules = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "teardown.cli.main" in modules
    return modules


def completing(line):
    return {"_TEARDOWN_COMPLETE": "zsh_complete", "TYPED": f"teardown {line}"}


@pytest.mark.parametrize(
    ("args", "env"),
    [
        (["--help"], None),
        (["apply", "--help"], None),
        (["completion", "bash"], None),
        *(([], completing(line)) for line in ("", "plan --", "plan --allow ", "plan --recipe ")),
        ([], completing("apply ./")),
    ],
)
def test_help_and_completion_import_little_but_click(cli, args, env):
    modules = imported(cli, *args, env=env)
    assert modules & {*HEAVY, "msgspec", "yaml"} == set()


def test_completing_contexts_imports_only_the_kubeconfig_reader(cli):
    assert imported(cli, env=completing("plan --context ")) & HEAVY == set()


def test_kubectl_runs_it_as_a_plugin():
    path = f"{commands.TEARDOWN.parent}{os.pathsep}{os.environ['PATH']}"
    env = commands.environment(Path(os.environ["KUBECONFIG"])) | {"PATH": path}

    def kubectl(*args, expect=0):
        return commands.run([binaries.kubectl(), "teardown", *args], env).expect(expect).output

    assert kubectl("--version") == f"teardown {version('teardown')}\n"
    text = kubectl("why", "--help")
    assert text.startswith("Usage: kubectl teardown why ")
    assert "\n  kubectl teardown why ns/shop\n" in text
    assert "Try 'kubectl teardown plan -" in kubectl("plan", "--nonsense", expect=2)
