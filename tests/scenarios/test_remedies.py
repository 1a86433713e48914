"""Every remedy that a refusal prints is safe, and works.

The remedies are read from the plan, so a new one is followed as soon as it is printed. A new risk
needs a world in `tests/support/refusals`. Each remedy gets a world of its own.
"""

from contextlib import closing, contextmanager

import pytest

from sandbox.objects import key_of
from tests.support.cluster import Cluster
from tests.support.outcomes import RUN, assert_intact
from tests.support.plans import Planned
from tests.support.refusals import apps, in_use, reach, recipes
from tests.support.sweep import sweep

QUICK = [reach.marked, in_use.account_with_rbac]
WORLDS = [
    pytest.param(build, marks=() if build in QUICK else pytest.mark.soak)
    for module in (reach, in_use, apps, recipes)
    for build in module.WORLDS
]
# The cluster makes these for a namespace or a Service, and no review shows them.
FURNITURE = {"ServiceAccount/default", "ConfigMap/kube-root-ca.crt"}
DERIVED_KINDS = ("Endpoints/", "EndpointSlice/")


def leaves(remedy):
    keeps = not {"--keep", "--cascade=orphan"}.isdisjoint(remedy["flags"])
    return keeps or remedy["effect"].startswith("Leave")


def deletes(remedy):
    return remedy["effect"].startswith(("Delete", "Destroy", "Finalize"))


def standing(planned):
    """The risks that refuse a plan."""
    allowed = planned.document["options"]["allow"]
    return [risk for risk in planned.document["risks"] if risk["name"] not in allowed]


class Trial:
    """One world, which is refused, and in which one remedy can be followed."""

    def __init__(self, cluster, cli, world):
        self._cluster, self._cli, self._world = cluster, cli, world
        self._refused = Planned(self._run("plan", expect=3))
        risks = [risk for risk in standing(self._refused) if risk["name"] == world.risk]
        self.remedies = [remedy for risk in risks for remedy in risk["remedies"]]
        assert self.remedies, f"No remedy for {world.risk} among {list(self._refused.risks)}"

    def follow(self, remedy):
        cluster, world = self._cluster, self._world
        flags, planned = self._get_past(remedy)
        before = cluster.inventory()

        self._run("apply", *flags, *RUN, expect=0)

        went = {f"{key.kind}/{key.name}" for key in before.keys() - cluster.inventory().keys()}
        added = set().union(*(world.adds.get(flag, ()) for flag in flags))
        notable = {name for name in went - FURNITURE if not name.startswith(DERIVED_KINDS)}
        assert notable <= planned.removes | added, "More went than was shown"
        assert planned.removes <= self._refused.removes | added, "The remedy reaches further"
        assert planned.removes <= went, "Less went than was shown"
        if leaves(remedy):
            assert_intact(cluster, world.at_risk, world.needs)
        else:
            doomed = [world.goes, world.at_risk if deletes(remedy) else ()]
            assert [key_of(obj) for obj in cluster.existing(doomed)] == []
        for flag in world.then.keys() & set(flags):
            assert world.then[flag](), f"{flag} did not do what it says"

    def _get_past(self, remedy):
        """Its flags, with those of like-minded remedies for the risks that it rightly raises."""
        flags, answered = list(remedy["flags"]), {self._world.risk}
        while risks := standing(planned := Planned(self._run("plan", *flags))):
            for risk in risks:
                complaint = f"With {' '.join(flags)}, {risk['name']}: {risk['summary']}"
                is_due = risk["name"] in self._world.may_raise and risk["name"] not in answered
                assert is_due, complaint
                alike = [each for each in risk["remedies"] if leaves(each) == leaves(remedy)]
                assert alike, complaint
                flags += alike[0]["flags"]
            answered.update(risk["name"] for risk in risks)
        return flags, planned

    def _run(self, verb, *flags, **options):
        args = (*self._world.args, *flags, "-o", "json")
        return self._cli(verb, *args, kubeconfig=self._world.kubeconfig, **options)


@pytest.fixture
def trial(sandbox, baseline, cli):
    @contextmanager
    def built(build):
        try:
            with closing(Cluster(sandbox)) as cluster:
                yield Trial(cluster, cli, build(cluster))
        finally:
            sweep(sandbox.admin, baseline)

    return built


@pytest.mark.parametrize("build", WORLDS)
def test_each_remedy_does_what_it_says(trial, subtests, build):
    followed, count = 0, 1
    while followed < count:
        with trial(build) as fresh:
            remedy, count = fresh.remedies[followed], len(fresh.remedies)
            with subtests.test(remedy["effect"]):
                fresh.follow(remedy)
        followed += 1
