"""One revision of a release, as Helm stores it."""

from msgspec import Struct, field

from teardown.model.objects import Json


class LastRun(Struct):
    phase: str = ""
    started_at: str = ""


class StoredHook(Struct):
    manifest: str = ""
    events: list[str] = []
    weight: int = 0
    delete_policies: list[str] = []
    last_run: LastRun = field(default_factory=LastRun)


class File(Struct):
    name: str
    data: str | None = None


class Chart(Struct):
    files: list[File] | None = None
    values: Json | None = None


class Info(Struct):
    status: str = ""
    deleted: str = ""


class Revision(Struct):
    """Holds secret values, so no part of it may be shown."""

    info: Info
    namespace: str = ""
    manifest: str = ""
    hooks: list[StoredHook] = []
    chart: Chart = field(default_factory=Chart)
    config: Json | None = None
