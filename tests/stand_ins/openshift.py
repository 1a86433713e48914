"""OpenShift's projects, image streams and templates, as its own API server serves them."""

from dataclasses import dataclass

from sandbox import ApiError
from sandbox import manifests as m
from sandbox.aggregated import AggregatedApi
from sandbox.aggregated_kinds import SUCCESS, InMemory, Mirror, Served

PROJECT = "project.openshift.io/v1/Project"
IMAGE_STREAM = "image.openshift.io/v1/ImageStream"
IMAGE_STREAM_TAG = "image.openshift.io/v1/ImageStreamTag"
TEMPLATE = "template.openshift.io/v1/Template"


class Projects(Mirror):
    """A list holds only the namespaces that the caller may get."""

    def list(self, namespace, selector, caller):
        found = super().list(namespace, selector, caller)
        if self._may_get(caller, ""):
            return found
        return [obj for obj in found if self._may_get(caller, obj["metadata"]["name"])]

    def _may_get(self, caller, name):
        asked = {"verb": "get", "resource": "namespaces", "namespace": name, "name": name}
        spec = {"user": caller.user, "groups": caller.groups, "resourceAttributes": asked}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return self.client.api.request("POST", path, {"spec": spec})["status"]["allowed"]


@dataclass(kw_only=True)
class Tags(Served):
    """Each tag of a stream, named STREAM:TAG, with the stream's UID, version and labels."""

    streams: InMemory

    def list(self, namespace, selector, caller):
        shared = ("namespace", "uid", "resourceVersion", "labels", "creationTimestamp")
        return [
            {
                "apiVersion": self.api_version,
                "kind": self.kind,
                "metadata": {key: value for key, value in meta.items() if key in shared}
                | {"name": f"{meta['name']}:{tag['name']}"},
            }
            for stream in self.streams.list(namespace, selector, caller)
            for meta in [stream["metadata"]]
            for tag in stream["spec"]["tags"]
        ]

    def get(self, namespace, name):
        for tag in self.list(namespace, "", None):
            if tag["metadata"]["name"] == name:
                return tag
        raise ApiError(404, f'{self.plural} "{name}" not found')

    def delete(self, namespace, name, options, dry_run):
        """Takes the tag out of its stream, which stays."""
        self.get(namespace, name)
        stream, _, tag = name.partition(":")
        rest = [t for t in self.streams.get(namespace, stream)["spec"]["tags"] if t["name"] != tag]
        self.streams.patch(namespace, stream, {"spec": {"tags": rest}}, dry_run)
        return SUCCESS


def openshift(sandbox, namespace):
    """The API server, to be started. It runs in `namespace`."""
    streams = InMemory(IMAGE_STREAM)
    kinds = [
        Projects(PROJECT, namespaced=False, client=sandbox.admin, stored="Namespace"),
        streams,
        Tags(IMAGE_STREAM_TAG, streams=streams, verbs=["delete", "get", "list"]),
        InMemory(TEMPLATE, plural="processedtemplates", verbs=["create"]),
        InMemory(TEMPLATE),
    ]
    return AggregatedApi(sandbox, namespace, kinds)


def image_stream(name, namespace, tags, **meta):
    return m.obj(IMAGE_STREAM, name, namespace, spec={"tags": [{"name": t} for t in tags]}, **meta)


def project_admin(user, project):
    """May do anything in the project and delete it, but only get its Namespace."""
    core = (
        "configmaps endpoints events limitranges persistentvolumeclaims pods podtemplates "
        "replicationcontrollers resourcequotas secrets serviceaccounts services"
    )
    groups = (
        "apps autoscaling batch coordination.k8s.io discovery.k8s.io events.k8s.io policy "
        "networking.k8s.io rbac.authorization.k8s.io resource.k8s.io storage.k8s.io "
        "image.openshift.io template.openshift.io"
    )
    rules = [m.rule("", core, "*"), m.rule("", "namespaces", "get")]
    inside = m.role("admin", [*rules, *(m.rule(g, "*", "*") for g in groups.split())], project)
    # OpenShift authorizes a request for a Project inside that project. Plain RBAC needs its name.
    own = m.rule("project.openshift.io", "projects", "get patch delete")
    listing = m.rule("project.openshift.io", "projects", "list watch")
    outside = m.role(user, [own | {"resourceNames": [project]}, listing])
    return [inside, m.binding("admin", inside, user, project), outside, m.binding(user, user, user)]
