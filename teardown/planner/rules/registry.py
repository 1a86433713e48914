"""Every rule that a plan passes through. Their order does not matter."""

from teardown.planner.context import Rule
from teardown.planner.rules import detaching
from teardown.planner.rules.needs import (
    admission,
    cleanup,
    containment,
    controllers,
    declared,
    run_time,
    usage,
)
from teardown.planner.rules.risks import hangs, in_use, staying, stranded, taken_along

# What a deletion puts at risk. These run again just before each step.
RISK_RULES: tuple[Rule, ...] = (
    taken_along.foreign_instances,
    taken_along.foreign_contents,
    stranded.stranded,
    taken_along.volume_data,
    in_use.in_use,
    staying.owned_nodes,
)

RULES: tuple[Rule, ...] = (
    *RISK_RULES,
    containment.aggregates_before_members,
    containment.instances_before_crds,
    containment.contents_before_namespaces,
    usage.pods_before_their_parts,
    controllers.served_before_controllers,
    controllers.children_before_operands,
    controllers.no_late_children,
    usage.referrers_before_referents,
    usage.users_before_classes,
    usage.pods_before_their_surroundings,
    usage.callers_before_services,
    usage.pods_before_what_they_name,
    cleanup.cleanups_before_their_rights,
    cleanup.volumes_before_provisioners,
    usage.pods_before_network_plugins,
    usage.files_on_nodes,
    admission.guarded_before_guards,
    admission.callers_before_backends,
    admission.dead_converters,
    admission.guarded_before_policies,
    declared.depends_on,
    declared.change_rules,
    declared.sync_waves,
    run_time.made_after_makers,
    run_time.generated_crds,
    containment.records_last,
    detaching.unfenced,
    hangs.held_by_users,
    hangs.paused,
    hangs.unserved_finalizers,
    hangs.unserved_volumes,
    hangs.dead_webhooks,
    hangs.unready_nodes,
    staying.named_but_staying,
    staying.misspelt_keeps,
    staying.unmatched_targets,
)
