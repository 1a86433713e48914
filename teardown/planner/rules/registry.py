"""Every rule that a plan passes through. Their order does not matter."""

from teardown.planner.reach.selection import Rule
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
from teardown.planner.rules.risks import foreign, in_use, nodes, staying, stranded, unseen, volumes

RULES: tuple[Rule, ...] = (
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
    foreign.foreign_instances,
    foreign.foreign_contents,
    stranded.stranded,
    volumes.volume_data,
    in_use.in_use,
    unseen.unseen,
    unseen.unsearched,
    detaching.unfenced,
    nodes.owned_nodes,
    staying.named_but_staying,
    staying.misspelt_keeps,
    staying.unmatched_targets,
)
