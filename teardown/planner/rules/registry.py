"""Every rule that a plan passes through. Their order does not matter."""

from teardown.planner.context import Rule
from teardown.planner.rules import detaching
from teardown.planner.rules.needs import (
    containment,
    controllers,
    declared,
    infrastructure,
    pods,
    policies,
    records,
    references,
    registrations,
    run_time,
)
from teardown.planner.rules.risks import (
    foreign,
    hangs,
    in_use,
    nodes,
    staying,
    stranded,
    volumes,
)

# What a deletion puts at risk. These run again just before each step.
RISK_RULES: tuple[Rule, ...] = (
    foreign.foreign_instances,
    foreign.foreign_contents,
    stranded.stranded,
    volumes.volume_data,
    in_use.in_use,
    nodes.owned_nodes,
)

RULES: tuple[Rule, ...] = (
    *RISK_RULES,
    containment.aggregates_before_members,
    containment.instances_before_crds,
    containment.contents_before_namespaces,
    pods.pods_before_their_parts,
    controllers.served_before_controllers,
    controllers.children_before_operands,
    controllers.no_late_children,
    references.referrers_before_referents,
    infrastructure.users_before_classes,
    infrastructure.volumes_before_drivers,
    infrastructure.pods_before_network_plugins,
    infrastructure.files_on_nodes,
    registrations.guarded_before_guards,
    registrations.callers_before_backends,
    registrations.dead_converters,
    policies.guarded_before_policies,
    declared.depends_on,
    declared.change_rules,
    declared.sync_waves,
    run_time.made_after_makers,
    run_time.generated_crds,
    records.records_last,
    detaching.unfenced,
    hangs.unserved_finalizers,
    staying.named_but_staying,
    staying.misspelt_keeps,
    staying.unmatched_targets,
)
