"""Completions that come from the cluster: soon and silently, or not at all."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress

from teardown.cli.invocation import Values
from teardown.cli.session import Session
from teardown.cli.syntax import Duration
from teardown.cluster.api import Api
from teardown.model import kinds
from teardown.model.errors import TeardownError
from teardown.model.kinds import Catalog
from teardown.model.objects import Obj
from teardown.model.refs import GroupKind

Question = Callable[[Api, Catalog, str], Awaitable[list[str]]]

_TIMEOUT = "2s"
_TIME_TO_CLOSE = 1.5


def ask(question: Question, values: Values, typed: str) -> list[str]:
    """Takes over the process's input, errors and alarm, so it is only for a completion process."""
    _leave_terminal()
    answer: list[str] = []

    async def answered(api: Api, timeout: float) -> list[str]:
        async with asyncio.timeout(timeout):
            return await question(api, await api.discover(), typed)

    def work() -> int:
        timeout = Duration()(os.environ.get("TEARDOWN_COMPLETION_TIMEOUT") or _TIMEOUT)
        # A name lookup that hangs cannot be cancelled, and would hold up the exit.
        signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
        signal.setitimer(signal.ITIMER_REAL, timeout + _TIME_TO_CLOSE)
        answer.extend(session.wait(answered(session.api, timeout)))
        return 0

    session = Session(values)
    with suppress(Exception):
        session.main(work)
    return answer


def _leave_terminal() -> None:
    """A credential plugin then runs unattended, in a session with no terminal to prompt on."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 2)


async def _listed(api: Api, gk: GroupKind, **selectors: str) -> list[Obj]:
    found, _ = await api.list_all(gk, api.http.connection.namespace, bodies=False, **selectors)
    return found


async def namespaces(api: Api, _: Catalog, __: str) -> list[str]:
    return [obj.ref.name for obj in await _listed(api, kinds.NAMESPACE)]


async def api_groups(api: Api, _: Catalog, __: str) -> list[str]:
    return [crd.ref.name.partition(".")[2] for crd in await _listed(api, kinds.CRD)]


async def releases(api: Api, _: Catalog, __: str) -> list[str]:
    async def names(store: GroupKind) -> list[str]:
        with suppress(TeardownError):
            records = await _listed(api, store, labelSelector="owner=helm,name")
            return [record.labels["name"] for record in records]
        return []

    stores = await asyncio.gather(names(kinds.SECRET), names(kinds.CONFIG_MAP))
    return [name for store in stores for name in store]


async def objects(api: Api, catalog: Catalog, typed: str) -> list[str]:
    """`KIND/` until the slash is typed, and then `KIND/NAME`."""
    found = await kinds_or_objects(api, catalog, typed)
    return found if "/" in typed else [f"{kind}/" for kind in found]


async def kinds_or_objects(api: Api, catalog: Catalog, typed: str) -> list[str]:
    word, slash, _ = typed.partition("/")
    if not slash:
        return _kind_names(catalog, word)
    (kind,) = catalog.named(word)
    return [f"{word}/{obj.ref.name}" for obj in await _listed(api, kind.gk)]


def _kind_names(catalog: Catalog, typed: str) -> list[str]:
    """Short names appear only when no full name fits, so that each kind is offered once."""
    stored = list(catalog.stored())
    full = [kind.resource if kinds.is_custom(kind.group) else kind.plural for kind in stored]
    short = [alias for kind in stored for alias in kind.aliases if alias]
    return [name for name in full if name.startswith(typed)] or short
