"""Reads the causes that `why` and `apply` give, and insists that each leads somewhere."""

import json

from tests.support.outcomes import summary

SOON = ("--yes", "--stale-after=0.5s", "--timeout=20s")
# Answers of `why` about what is not stuck, the line that cuts a long list short, and the message
# of a refusal or an error, which says in its own words what to do.
_NOT_CAUSES = ("absent", "present", "more", "error")


def every_cause(causes):
    return [each for cause in causes for each in (cause, *every_cause(cause["causes"]))]


def dead_ends(events):
    """The root causes that offer no command, and do not say why there is none."""
    return [
        cause
        for event in events
        for cause in every_cause(event.get("causes", ()))
        if not (cause["causes"] or cause["fix"] or cause["warning"] or cause["code"] in _NOT_CAUSES)
    ]


class Diagnosis:
    """The last word of a command that was run with `-o json`."""

    def __init__(self, result):
        events = [json.loads(line) for line in result.stdout.splitlines()]
        assert not dead_ends(events), f"No fix and no warning: {dead_ends(events)}"
        self.causes = every_cause(events[-1]["causes"])
        self.codes = {cause["code"] for cause in self.causes}

    def with_code(self, code):
        assert code in self.codes, f"{code} is not among {self.codes}"
        return next(cause for cause in self.causes if cause["code"] == code)

    def offering(self, flag):
        """The cause whose command has this flag."""
        found = [c for c in self.causes if flag in (word.split("=")[0] for word in c["fix"])]
        assert found, f"No command has {flag}: {[cause['fix'] for cause in self.causes]}"
        return found[0]

    def names(self, *objs):
        """Whether a cause refers to any of these."""
        refs = {(c["ref"]["kind"], c["ref"]["name"]) for c in self.causes if c["ref"]}
        return any((obj["kind"], obj["metadata"]["name"]) in refs for obj in objs)

    def mentions(self, word):
        said = ([c["summary"], c["evidence"], c["warning"], c["fix"]] for c in self.causes)
        return word in json.dumps(list(said))


def why(cli, *args, **options):
    return Diagnosis(cli("why", *args, "-o", "json", expect=0, **options))


def gives_up(cli, *args, **options):
    """Runs `apply`, and insists that it fails without waiting for its timeout."""
    result = cli("apply", *args, *SOON, "-o", "json", expect=1, **options)
    assert summary(result)["outcome"] == "failed", "It waited for its timeout"
    return Diagnosis(result)


def follow(cluster, cli, cause):
    """Runs the commands that a cause offers."""
    assert cause["fix"], f"No command: {cause}"
    for program, *words in filter(None, (cause["fix"], cause["then"])):
        if program == "kubectl":
            cluster.kubectl(*words)
        else:
            cli(*words, *SOON, expect=0)
