"""`python -m sandbox demo` and `python -m sandbox up`."""

import shlex
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from sandbox import Sandbox, SandboxError, binaries, commands
from sandbox.dams import Dams


@contextmanager
def _sample() -> Iterator[tuple[Sandbox, Dams]]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.echo(f"Starting Kubernetes {binaries.KUBE} on loopback, with a sample operator", err=True)
    try:
        with Sandbox() as sandbox:
            dams = Dams(sandbox, cleanup=0.3, shutdown=1)
            try:
                dams.install()
                dams.add_sluices("team-a", 4)
                dams.add_sluices("team-b", 2)
                yield sandbox, dams
            finally:
                dams.stop()
    except (SandboxError, TimeoutError) as error:
        raise click.ClickException(str(error)) from error


def _show(sandbox: Sandbox, *args: str, expect: int) -> None:
    click.secho(f"\n$ teardown {shlex.join(args)}", bold=True)
    env = commands.environment(sandbox.tester_kubeconfig)
    code = subprocess.call([commands.TEARDOWN, *args], env=env, cwd=sandbox.directory)
    if code != expect:
        raise SandboxError(f"teardown exited with {code}; expected {expect}.")


@click.group()
def main() -> None:
    """A throwaway Kubernetes control plane with a sample operator."""


@main.command()
def demo() -> None:
    """Plan and run the removal of the sample operator."""
    with _sample() as (sandbox, dams):
        manifest = dams.write_manifest().name
        _show(sandbox, "plan", "-f", manifest, expect=3)
        _show(sandbox, "apply", "-f", manifest, "--allow", "foreign-instances", "--yes", expect=0)
        if left := sandbox.admin.existing(dams.manifest, dams.gates, dams.gates_rbac, dams.sluices):
            names = ", ".join(f"{obj['kind']} {obj['metadata']['name']}" for obj in left)
            raise SandboxError(f"Still in the cluster: {names}")
        click.echo("\nChecked against the cluster: nothing of the operator is left.")


@main.command()
def up() -> None:
    """Keep the cluster running until Ctrl-C."""
    with _sample() as (sandbox, dams), suppress(KeyboardInterrupt):
        click.echo(f"export KUBECONFIG={shlex.quote(str(sandbox.tester_kubeconfig))}")
        click.echo(f"# manifest: {dams.write_manifest()}")
        click.echo(f"# kubectl:  {binaries.kubectl()}")
        click.echo("Ready. Ctrl-C removes the cluster.", err=True)
        while True:
            sandbox.processes.check()
            time.sleep(1)


if __name__ == "__main__":
    main()
