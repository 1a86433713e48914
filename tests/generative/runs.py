"""Runs the command, and reads what it said from its JSON alone."""

import json
import os
import re
import shlex
import subprocess
import time
from contextlib import suppress

from sandbox import commands, wait_until
from sandbox.objects import Key, key_of
from tests.generative.world import uid_of

# The stored kind behind each mirrored one.
_STORED = {
    ("projectcalico.org", "NetworkPolicy"): ("crd.projectcalico.org", "NetworkPolicy"),
    ("project.openshift.io", "Project"): ("", "Namespace"),
}
_PATIENCE = 180


def _stored_key(ref):
    kind = ref["group"], ref["kind"]
    return Key(*_STORED.get(kind, kind), ref["namespace"], ref["name"])


def mentions(said, word):
    """Whether some JSON holds the word, and not merely as part of a longer name."""
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", json.dumps(said)))


class Review:
    """A plan, as it was shown."""

    def __init__(self, plan):
        self.notes = plan["notes"]
        self.kept = {_stored_key(each["ref"]) for each in plan["kept"]}
        self.risks = {risk["name"]: set() for risk in plan["risks"]}
        for risk in plan["risks"]:
            self.risks[risk["name"]] |= {_stored_key(r) for chain in risk["chains"] for r in chain}
        self._after = {step["id"]: [a["step"] for a in step["after"]] for step in plan["steps"]}
        self._steps, self._uids = {}, set()
        for step in plan["steps"]:
            if step["action"]["do"] in ("remove", "handover"):
                for item in step["action"]["items"]:
                    key = _stored_key(item["ref"])
                    self._steps.setdefault(key, []).append(step["id"])
                    # A mirror has a UID of its own, which the stored object does not show.
                    self._uids.add(item["uid"] if key.group == item["ref"]["group"] else key)

    def shows(self, obj):
        key = key_of(obj)
        return key in self._steps and (uid_of(obj) in self._uids or key in self._uids)

    def waits_for(self, obj, earlier):
        """Whether no step that removes `obj` can start until `earlier` has gone."""
        awaited = set(self._steps.get(key_of(earlier), ()))

        def waits(step):
            return any(each in awaited or waits(each) for each in self._after[step])

        return self.shows(obj) and all(map(waits, self._steps[key_of(obj)]))


class Run:
    """One process. With `terminal`, its input is a terminal on which `answer` types."""

    def __init__(self, arguments, kubeconfig, directory, *, terminal=False):
        self.arguments = [str(word) for word in arguments]
        self.is_apply = self.arguments[0] == "apply"
        self.began, self.ended = time.time(), None
        self.was_killed = False
        self.left = []  # What of the first review was there on exit.
        stem = directory / f"run-{time.monotonic_ns()}"
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        self._terminal = os.openpty() if terminal else ()
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                [commands.TEARDOWN, *self.arguments, "-o", "json"],
                env=commands.environment(kubeconfig),
                cwd=directory,
                stdin=self._terminal[1] if terminal else subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    @property
    def code(self):
        return self.process.poll()

    @property
    def stderr(self):
        return self._err.read_text(errors="replace")

    @property
    def events(self):
        """The document that `plan` prints counts as a `planned` event."""
        text = self._out.read_text()
        if not self.is_apply:
            return [json.loads(text) | {"event": "planned"}] if text else []
        return [json.loads(line) for line in text.split("\n")[:-1]]

    @property
    def review(self):
        return next((Review(e["plan"]) for e in self.events if e["event"] == "planned"), None)

    def until(self, condition):
        """Waits for the condition, and returns False if the run ended first."""
        wait_until(lambda: self.code is not None or condition(), "the run", _PATIENCE)
        return self.code is None

    def answer(self, text):
        os.write(self._terminal[0], f"{text}\n".encode())

    def kill(self):
        self.was_killed = True
        self.process.kill()

    def wait(self):
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_PATIENCE)
        self.close()

    def close(self):
        self.process.kill()
        self.process.wait()
        self.ended = self.ended or time.time()
        for end in self._terminal:
            os.close(end)
        self._terminal = ()

    def describe(self):
        command = shlex.join(["teardown", *self.arguments])
        return f"$ {command}\n{self.stderr}exit {self.code}; its JSON is in {self._out}"
