"""What each benchmark installs, and how each tool is best used to remove it."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.timing import Command
from sandbox import Sandbox, binaries
from sandbox import manifests as m
from sandbox.commands import TEARDOWN
from sandbox.control_plane import TESTER
from sandbox.controller import Controller
from sandbox.dams import Dams
from sandbox.objects import Obj
from tests.support.charts import Release

NAMESPACE = "bench"
LABELS = {"app": "bench"}
GROUP = "bench.example.org"


@dataclass
class Bench:
    sandbox: Sandbox
    tool: str
    size: int
    running: ExitStack


@dataclass
class Installed:
    commands: dict[str, list[Command]]
    is_done: Callable[[], bool] = lambda: True
    floor: list[Obj] = field(default_factory=list)

    def commands_for(self, bench: Bench, server: str) -> list[Command]:
        if bench.tool != "floor":
            return self.commands[bench.tool]
        sandbox = bench.sandbox
        token, paths = sandbox.directory / "token", sandbox.directory / "paths"
        token.write_text(sandbox.tokens[TESTER])
        paths.write_text("\n".join(map(sandbox.admin.api.path, self.floor)))
        script = Path(__file__).with_name("floor.py")
        return [[sys.executable, script, server, sandbox.authority.cert, token, paths]]


def apply(*target: object) -> list[Command]:
    return [[TEARDOWN, "apply", *target, "--yes"]]


def kubectl(*arguments: object) -> Command:
    return [binaries.kubectl(), *arguments]


def helm_uninstall(*flags: str) -> list[Command]:
    return [[binaries.helm(4), "uninstall", "bench", "-n", NAMESPACE, "--wait", *flags]]


def plain_objects(count: int, namespace: str = NAMESPACE) -> list[Obj]:
    makers = (m.config_map, m.secret)
    return [makers[n % 2](f"o{n}", namespace, {"n": str(n)}, labels=LABELS) for n in range(count)]


def install(bench: Bench, objects: list[Obj]) -> Path:
    """With Helm for the tools that remove a release, and as a manifest for the others."""
    sandbox = bench.sandbox
    sandbox.admin.apply(m.namespace(NAMESPACE))
    if bench.tool in ("helm", "teardown --release"):
        Release(sandbox, "bench", NAMESPACE, major=4).install(objects)
    else:
        sandbox.admin.apply(objects)
    return m.write(sandbox.directory / "bench.yaml", objects)


def none_labelled(bench: Bench) -> Callable[[], bool]:
    listing = bench.sandbox.admin.list
    kinds = ("ConfigMap", "Secret")
    return lambda: (
        not any(listing(k, NAMESPACE, labels="app=bench", metadata_only=True) for k in kinds)
    )


def plain(bench: Bench) -> Installed:
    objects = plain_objects(bench.size)
    manifest = install(bench, objects)
    commands: dict[str, list[Command]] = {
        "teardown": apply("-f", manifest),
        "teardown -l": apply("-l", "app=bench", "-n", NAMESPACE),
        "teardown --release": apply("--release", "bench", "-n", NAMESPACE),
        "teardown --backup": apply("-f", manifest, "--backup", bench.sandbox.directory / "backup"),
        "teardown -o json": apply("-f", manifest, "-o", "json"),
        "teardown, on a terminal": [
            [
                sys.executable,
                "-c",
                "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) > 0)",
                *apply("-f", manifest)[0],
            ]
        ],
        "teardown, saved plan": [
            [TEARDOWN, "plan", "-f", manifest, "--out", bench.sandbox.directory / "plan"],
            *apply(bench.sandbox.directory / "plan"),
        ],
        "helm": helm_uninstall(),
        # Its own wait is throttled to five requests a second, and these have no finalizers.
        "kubectl": [kubectl("delete", "-f", manifest, "--wait=false")],
    }
    return Installed(commands, none_labelled(bench), objects)


def dependents(bench: Bench) -> Installed:
    admin, owner = bench.sandbox.admin, m.config_map("owner", NAMESPACE, labels=LABELS)
    manifest = install(bench, [owner])
    reference = m.owner_reference(admin.existing(owner)[0], block=True)
    owned = [
        m.secret(f"o{n}", NAMESPACE, labels=LABELS, owners=[reference]) for n in range(bench.size)
    ]
    admin.apply(owned)
    commands = {
        "teardown": apply("-f", manifest),
        "helm": helm_uninstall("--cascade", "foreground"),
        "kubectl": [kubectl("delete", "-f", manifest, "--cascade=foreground")],
    }
    return Installed(commands, none_labelled(bench), [owner, *owned])


def operator(bench: Bench) -> Installed:
    admin, finalizer = bench.sandbox.admin, f"{GROUP}/cleanup"
    crds = [m.crd(GROUP, f"Part{letter}") for letter in "abcde"]
    workload = m.deployment("operator", NAMESPACE, account="operator")
    parts = [*crds, *m.rbac("operator", NAMESPACE, [m.rule(GROUP, "*")]), workload]
    manifest = install(bench, parts)
    instances = [
        m.obj(crds[n % 5], f"o{n}", "tenant", finalizers=[finalizer]) for n in range(bench.size)
    ]
    admin.apply([m.namespace("tenant"), instances])
    controller = Controller(bench.sandbox, workload)
    for crd in crds:
        controller.finalize(crd, finalizer, delay=0.02, workers=16)
    bench.running.callback(controller.start().stop)
    admin.wait_ready(workload)
    kinds = ",".join(crd["metadata"]["name"] for crd in crds)
    commands = {
        "teardown": apply("-f", manifest, "--allow", "foreign-instances"),
        "kubectl": [
            kubectl("delete", kinds, "--all", "--all-namespaces"),
            kubectl("delete", "-f", manifest),
        ],
    }
    return Installed(commands, lambda: not admin.existing(parts) and not admin.pods(workload))


def crowded(bench: Bench) -> Installed:
    """One operator, a small application and a stuck object, in a large cluster."""
    sandbox, admin = bench.sandbox, bench.sandbox.admin
    homes = [f"team-{n}" for n in range(20)]
    crds = admin.apply([m.crd(f"g{n // 5}.{GROUP}", f"Thing{n}x") for n in range(100)])
    admin.apply([m.namespace(home) for home in homes])
    for home in homes:
        share = bench.size // len(homes)
        custom = [m.obj(crds[n % 100], f"o{n}", home, spec={"n": n}) for n in range(share // 4)]
        admin.apply([plain_objects(share - len(custom), home), custom])
    dams = Dams(sandbox)
    bench.running.callback(dams.stop)
    dams.install().add_sluices(homes[0], 20)
    small = install(bench, [*plain_objects(19), m.deployment("web", NAMESPACE)])
    admin.delete(admin.apply(m.secret("stuck", homes[1], finalizers=[f"{GROUP}/hold"])))
    names = sandbox.kubectl("api-resources", "--verbs=list,delete", "-o", "name").stdout.split()
    commands: dict[str, list[Command]] = {
        "teardown": [
            [TEARDOWN, "plan", "-f", dams.write_manifest(), "--allow", "foreign-instances"]
        ],
        "teardown, small target": [[TEARDOWN, "plan", "-f", small]],
        "teardown why": [[TEARDOWN, "why"]],
        "teardown why NAME": [[TEARDOWN, "why", "secret/stuck", "-n", homes[1]]],
        "kubectl": [
            kubectl("get", ",".join(names), "--all-namespaces", "-o", "name", "--chunk-size=0")
        ],
    }
    return Installed(commands)


def namespaces(bench: Bench) -> Installed:
    admin = bench.sandbox.admin
    homes = [m.namespace(f"team-{n}", labels=LABELS) for n in range(bench.size)]
    admin.apply([homes, [plain_objects(10, home["metadata"]["name"]) for home in homes]])
    commands = {"teardown": apply(*(f"ns/{home['metadata']['name']}" for home in homes))}
    return Installed(commands, lambda: not admin.list("Namespace", labels="app=bench"), homes)


def definitions(bench: Bench) -> Installed:
    """CRDs of about 100 kB each, which is the size that real products ship."""
    crds = [m.crd(GROUP, f"Thing{n}x") for n in range(bench.size)]
    fields = {
        f"field{n}": {"type": "string", "description": f"Setting {n}. " * 10} for n in range(480)
    }
    for crd in crds:
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = fields
    manifest = install(bench, crds)
    commands = {"teardown": apply("-f", manifest), "kubectl": [kubectl("delete", "-f", manifest)]}
    return Installed(commands, lambda: not bench.sandbox.admin.list("CustomResourceDefinition"))
