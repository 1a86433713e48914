"""Reads what `teardown plan -o json` prints."""

import json


def name_of(ref):
    return f"{ref['kind']}/{ref['name']}"


class Planned:
    """Objects appear as `Kind/name`."""

    def __init__(self, result):
        self.document = plan = json.loads(result.stdout)["plan"]
        removals = (
            s["action"] for s in plan["steps"] if s["action"]["do"] in ("remove", "handover")
        )
        self.removes = {name_of(i["ref"]) for action in removals for i in action.get("items", ())}
        self.kept = {name_of(kept["ref"]): kept["reason"] for kept in plan["kept"]}
        actions = (step["action"]["do"] for step in plan["steps"])
        self.chores = [do for do in actions if do not in ("remove", "handover")]
        self.risks = {}
        for risk in plan["risks"]:
            chains = self.risks.setdefault(risk["name"], [])
            chains += ([name_of(ref) for ref in chain] for chain in risk.get("chains", ()))


def plan(cli, *args, expect=0, **options):
    return Planned(cli("plan", *args, "-o", "json", expect=expect, **options))
