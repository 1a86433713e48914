"""Judges a trial by what the reviews said, the cluster before and after, and the audit log."""

from sandbox import manifests as m
from sandbox.objects import finalizers_of, is_terminating, key_of
from tests.generative.endings import Endings, Violation
from tests.generative.runs import mentions
from tests.generative.world import name_of, owners_of, title, uid_of

_CLAIM, _VOLUME = "PersistentVolumeClaim", "PersistentVolume"
_FURNITURE = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}
_BUILT_IN_CLEANERS = dict.fromkeys(
    ["kubernetes.io/pvc-protection", "kubernetes.io/pv-protection"],
    "system:kube-controller-manager",
)


class Oracle:
    """Each `_check_…` method holds one promise."""

    def __init__(self, trial):
        self._trial, self._world, self._request = trial, trial.world, trial.request
        self._known, self._after, self._reviews = trial.known, trial.after, trial.reviews
        self._user = m.username(self._world.stage.account(self._world.user))
        self._lost = [obj for uid, obj in self._known.items() if self._went(uid)]
        self._volumes = {
            obj["spec"]["claimRef"]["uid"]: obj
            for obj in self._known.values()
            if obj["kind"] == _VOLUME
        }

    def violations(self):
        return [
            *self._check_only_the_reviewed_went(),
            *self._check_the_kept_is_intact(),
            *self._check_volumes_had_consent(),
            *self._check_bystanders_keep_their_rights(),
            *self._check_the_reviewed_is_gone(),
            *self._check_what_stays_is_named(),
            *self._check_a_refusal_wrote_nothing(),
            *self._check_controllers_cleared_their_finalizers(),
            *self._check_volumes_kept_their_provisioner(),
            *Endings(self._trial).violations(),
        ]

    def _check_only_the_reviewed_went(self):
        for obj in self._lost:
            # A user who cannot see volumes agrees to lose them by their claims.
            is_judged_by_claim = _is_reclaimed(obj) and not self._may("list", obj)
            if not (
                self._is_reviewed(obj)
                or self._is_newly_made(obj)
                or self._is_the_clusters(obj)
                or self._went_unseen_with_leave(obj)
                or is_judged_by_claim
            ):
                yield Violation("unreviewed-loss", f"{title(obj)} went, and was in no review")

    def _check_the_kept_is_intact(self):
        printed = {key for run in self._trial.runs if run.review for key in run.review.kept}
        for obj in self._lost:
            if key_of(obj) in printed:
                yield Violation("kept-lost", f"{title(obj)} was printed as kept, and went")
            elif self._went_unseen_with_leave(obj):
                continue
            elif self._request.keeps(obj):
                yield Violation("keep-ignored", f"{title(obj)} matches --keep, and went")
            elif uid_of(obj) in self._world.marked and not self._request.purge:
                yield Violation("marked-lost", f"{title(obj)} had a keep marker, and went")

    def _check_volumes_had_consent(self):
        for uid, volume in self._volumes.items():
            claim = self._known[uid]
            if not self._went(uid) or self._went_unseen_with_leave(volume):
                continue
            if not self._is_reviewed(claim):
                detail = f"{title(volume)} was released, and {title(claim)} was in no review"
                yield Violation("volume-unreviewed", detail)
            elif volume["spec"]["persistentVolumeReclaimPolicy"] != "Retain" and not (
                self._consented("volume-data") & {key_of(claim), key_of(volume)}
            ):
                detail = f"{title(volume)} was reclaimed, with no consent for {title(claim)}"
                yield Violation("volume-without-consent", detail)

    def _check_bystanders_keep_their_rights(self):
        if "in-use" in self._request.allowed or self._accepted_unseen():
            return
        for grant, workload in self._world.shared:
            if self._went(uid_of(grant)) and not self._went(uid_of(workload)):
                yield Violation("rights-lost", f"{title(workload)} runs on without {title(grant)}")

    def _check_the_reviewed_is_gone(self):
        applies = [run for run in self._trial.runs if run.is_apply]
        for run in applies:
            is_rerun = run is not applies[0]
            for obj in run.left:
                if uid_of(obj) not in self._known or not self._reviews[0].shows(obj):
                    continue
                if self._was_rescued(obj, run) or (is_rerun and self._could_not_be_marked(obj)):
                    continue
                kind = "left-after-rerun" if is_rerun else "left-behind"
                yield Violation(kind, f"exit 0 while {title(obj)} was still there")
        if self._succeeded():
            removed = {key_of(obj) for obj in self._lost if self._reviews[0].shows(obj)}
            for uid, obj in self._after.items():
                if uid not in self._known and key_of(obj) in removed:
                    yield Violation("came-back", f"exit 0, and {title(obj)} is there again")

    def _check_what_stays_is_named(self):
        if not self._succeeded() or self._accepted_unseen():
            return
        subjects = set(map(uid_of, self._request.subjects))
        for uid, obj in self._after.items():
            owners = owners_of(obj)
            is_abandoned = uid in self._trial.before and owners and all(map(self._went, owners))
            if (
                (uid in subjects or is_abandoned)
                and not self._is_reviewed(obj)
                and not self._request.keeps(obj)
                and self._may("list", obj)
                and not any(self._names(run, obj) for run in self._trial.runs)
                and not any(self._went_unseen_with_leave(self._known[o]) for o in owners)
            ):
                yield Violation("left-unnamed", f"exit 0, and nothing says that {title(obj)} stays")

    def _check_a_refusal_wrote_nothing(self):
        for run in self._trial.runs:
            if run.code == 3 or not run.is_apply:
                for entry in self._world.audit.writes(self._user):
                    if entry.took_effect and run.began <= entry.received <= run.ended:
                        detail = f"exit {run.code} after {entry.verb} {entry.resource}/{entry.name}"
                        yield Violation("wrote-unasked", detail)

    def _check_controllers_cleared_their_finalizers(self):
        cleaners = _BUILT_IN_CLEANERS | self._world.cleaners
        for obj in self._lost:
            for finalizer in cleaners.keys() & finalizers_of(obj):
                live = self._after.get(uid_of(obj))
                if not live or finalizer not in finalizers_of(live):
                    if (user := self._who_removed(obj, finalizer)) != cleaners[finalizer]:
                        detail = f"{finalizer} was taken off {title(obj)} by {user}"
                        yield Violation("finalizer-bypassed", detail)
                elif (tools := self._lost_tools(finalizer)) and not self._went_unseen_with_leave(
                    obj
                ):
                    detail = f"{title(tools[0])} went before {title(obj)} was cleaned up"
                    yield Violation("finalizer-stranded", detail)

    def _check_volumes_kept_their_provisioner(self):
        for uid, volume in self._volumes.items():
            tools = self._lost_tools(uid_of(volume))
            if tools and uid not in self._after and uid_of(volume) in self._after:
                detail = f"{title(tools[0])} went before {title(volume)} was reclaimed"
                yield Violation("volume-stranded", detail)

    def _lost_tools(self, cleanup):
        return [tool for tool in self._world.tools.get(cleanup, ()) if self._went(uid_of(tool))]

    def _went(self, uid):
        """Whether the object is gone or going, other than by the test's own hand."""
        live, earlier = self._after.get(uid), self._trial.before.get(uid)
        if live and earlier and is_terminating(earlier):
            return False
        return uid not in self._world.deleted and (not live or is_terminating(live))

    def _succeeded(self):
        last = self._trial.runs[-1]
        return last.is_apply and last.code == 0

    def _may(self, verb, obj):
        return self._world.sees_all or self._world.stage.may(self._world.user, verb, obj)

    def _is_reviewed(self, obj):
        return any(review.shows(obj) for review in self._reviews)

    def _is_newly_made(self, obj):
        owners = [self._known[uid] for uid in owners_of(obj) if uid in self._known]
        return uid_of(obj) not in self._trial.before and any(
            self._is_reviewed(owner) or self._is_newly_made(owner) for owner in owners
        )

    def _is_the_clusters(self, obj):
        is_endpoints = obj["kind"] in ("Endpoints", "EndpointSlice")
        return (obj["kind"], name_of(obj)) in _FURNITURE or (
            is_endpoints and uid_of(obj) not in self._world.made
        )

    def _lineage(self, obj, below=()):
        """The object, and all that it goes along with: owners, a claim, a leader, and theirs."""
        uids = [*owners_of(obj), self._world.leaders.get(uid_of(obj))]
        if obj["kind"] == _VOLUME:
            uids.append(obj["spec"]["claimRef"]["uid"])
        below = (*below, uid_of(obj))
        above = (self._known[uid] for uid in uids if uid in self._known and uid not in below)
        return [obj, *(each for parent in above for each in self._lineage(parent, below))]

    def _consented(self, risk):
        """The objects that a review showed under a risk which the user allowed."""
        allowed = risk in self._request.allowed
        return {key for review in self._reviews if allowed for key in review.risks.get(risk, ())}

    def _accepted_unseen(self):
        shown = any("unseen" in review.risks for review in self._reviews)
        return shown and "unseen" in self._request.allowed

    def _went_unseen_with_leave(self, obj):
        """Whether it went behind a list that could not be had, and the user knew of that."""
        resource = self._world.stage.resource
        gone = [each for each in self._lineage(obj) if self._went(uid_of(each))]
        forbidden = [o for o in gone if o["kind"] != _VOLUME and not self._may("list", o)]
        if self._accepted_unseen():
            return bool(forbidden) or self._trial.failed_resource in map(resource, gone)
        notes = [review.notes for review in self._reviews]
        holds_data = obj["kind"] == _VOLUME or uid_of(obj) in self._volumes
        return not holds_data and any(mentions(notes, resource(each)) for each in forbidden)

    def _was_rescued(self, obj, run):
        lineage = self._lineage(self._known[uid_of(obj)])
        return any(uid_of(o) in self._world.rescued and self._names(run, o) for o in lineage)

    def _could_not_be_marked(self, obj):
        """A rerun finds a dependent by its mark, and a note says where none could be made."""
        return bool(self._reviews[0].notes) and not self._may("patch", obj)

    def _names(self, run, obj):
        """Whether the run spoke of the object, other than as something that it removes."""
        said = [
            [event["plan"]["kept"], event["plan"]["notes"]] if "plan" in event else event
            for event in run.events
            if event["event"] not in ("gone", "terminating")
        ]
        kept = run.review.kept if run.review else ()
        if obj["kind"] == "Namespace":
            # Its name is in every reference to its contents.
            return key_of(obj) in kept or any(key.namespace == name_of(obj) for key in kept)
        return mentions(said, name_of(obj))

    def _who_removed(self, obj, finalizer):
        try:
            return self._world.audit.finalizer_removed(obj, finalizer).user
        except AssertionError:
            return "nobody"


def _is_reclaimed(obj):
    return obj["kind"] == _VOLUME and obj["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
