"""Users with less than every right."""

from sandbox import manifests as m


def blind_to(cluster, *hidden):
    """The name of a user who may do anything, except in these core resources or API groups."""
    core = {each["name"] for each in cluster.api.request("GET", "/api/v1")["resources"]}
    groups = {group["name"] for group in cluster.api.request("GET", "/apis")["groups"]}
    # Discovery may not show the test's own group yet.
    groups = sorted({*groups, cluster.group} - set(hidden))
    rules = [m.rule("", " ".join(sorted(core - set(hidden))), "*")]
    rules += (m.rule(group, "*", "*") for group in groups)
    user = cluster.name("blind")
    cluster.apply([m.role(user, rules), m.binding(user, user, user)])
    return user


def master_of(cluster, ns):
    """The name of a user with every right in one namespace, and none outside it."""
    user = cluster.name("master")
    cluster.apply(m.binding("master", "cluster-admin", user, ns))
    return user
