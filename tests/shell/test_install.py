"""Builds and installs the package without the network."""

import json
import os
import sys
import sysconfig
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest

from sandbox import commands

ROOT = Path(__file__).parents[2]


def build(form, source, folder):
    script = (
        "import os, sys, hatchling.build as backend; os.chdir(sys.argv[1]); "
        f"print(backend.build_{form}(sys.argv[2]))"
    )
    built = commands.run([sys.executable, "-c", script, source, folder], os.environ).expect(0)
    return folder / built.stdout.strip()


def install(source, folder):
    """A new environment that borrows this one's libraries, but not its `.pth` to the checkout."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    uv = [sys.executable, "-m", "uv", "pip", "install", "--offline", "--no-cache", "--no-deps"]
    aim = ["--no-build-isolation", "--python", folder / "bin" / "python"]
    commands.run([*uv, *aim, source], os.environ).expect(0)
    return folder / "bin"


def test_a_wheel_from_the_sdist_removes_the_sample_operator(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    with tarfile.open(build("sdist", ROOT, tmp_path)) as sdist:
        sdist.extractall(tmp_path / "source", filter="data")
    wheel = build("wheel", *(tmp_path / "source").iterdir(), tmp_path)
    files = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in files if ".dist-info/" not in name} == {"teardown"}
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in files)

    scripts = install(wheel, tmp_path / "env")
    env = commands.environment(cluster.sandbox.tester_kubeconfig)

    def run(program, *args, expect=0):
        return commands.run([scripts / program, *args], env).expect(expect).stdout

    assert str(tmp_path) in run("python", "-c", "import teardown; print(teardown.__file__)")
    run("python", "-c", "import sandbox", expect=1)
    listed = {line.split()[0] for line in run("kubectl-teardown", "recipes").splitlines()}
    assert listed == {path.stem for path in (ROOT / "plans").glob("*.yaml")} != set()

    dams = cluster.dams()
    dams.add_sluices(cluster.name("team"), 2)
    consent = ("--allow", "foreign-instances", "--yes", "-o", "json")
    events = run("teardown", "apply", "-f", dams.write_manifest(), *consent)
    assert json.loads(events.splitlines()[-1])["outcome"] == "done"
    assert cluster.existing(dams.manifest, dams.gates, dams.gates_rbac, dams.sluices) == []


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a Git checkout")
def test_what_is_committed_installs_from_a_git_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    scripts = install(f"git+{ROOT.as_uri()}", tmp_path / "env")

    recipe = commands.run([scripts / "teardown", "recipes", "hnc"], os.environ).expect(0)

    assert "name: hnc" in recipe.stdout


def test_an_editable_install_holds_no_copy_that_could_go_stale(tmp_path):
    wheel = zipfile.ZipFile(build("editable", ROOT, tmp_path))
    (pointer,) = (name for name in wheel.namelist() if ".dist-info/" not in name)
    assert wheel.read(pointer).decode().strip() == str(ROOT.resolve())
