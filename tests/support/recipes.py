"""Shared by the scenarios of recipes."""


def kill_after_each_write(cli, cluster, *args, kills):
    """Kills the command as soon as it has changed something, that often, then lets it finish."""
    for _ in range(kills):
        audit, running = cluster.audit.from_now(), cli.start(*args)
        cluster.wait_until(lambda a=audit, r=running: r.finished or a.writes(), timeout=60)
        running.kill()
    return cli(*args, expect=0)


def scale_to_nothing(cluster, workload):
    cluster.patch(workload, {"spec": {"replicas": 0}})
    cluster.wait_until(lambda: not cluster.pods(workload), "the Pods to go")
    cluster.wait_until(lambda: "readyReplicas" not in cluster.get(workload)["status"])


def flowing(result):
    """The output, whatever the width at which it was wrapped."""
    return " ".join(result.output.split())
