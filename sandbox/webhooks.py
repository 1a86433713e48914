"""Live admission and conversion webhooks, on their Service's loopback address."""

import base64
import json
from collections.abc import Callable
from functools import partial

from sandbox import manifests
from sandbox.cluster import Sandbox
from sandbox.errors import SandboxError
from sandbox.loopback import HttpsServer
from sandbox.objects import Obj, key_of

# Takes an admission request. Gives None to allow, a message to deny, or a JSON Patch to mutate.
Decide = Callable[[Obj], str | list[Obj] | None]
# Takes an object and the apiVersion wanted, which is set afterwards.
Convert = Callable[[Obj, str], Obj]


class Webhook:
    """Answers while one of the workload's Pods runs, and hangs up otherwise.

    The Service must exist. `requests` holds each review that was answered.
    """

    def __init__(
        self, sandbox: Sandbox, service: Obj, workload: Obj, answer: Callable[[Obj], Obj]
    ) -> None:
        key = key_of(service)
        if not (live := sandbox.admin.get(service)):
            raise SandboxError(f"Apply the Service {key.name} before serving a webhook on it.")
        self.requests: list[Obj] = []
        self.client_config = manifests.client_config(live, sandbox.authority.bundle)
        self._alive = partial(sandbox.kubelet.running, workload)
        self._answer = answer
        context = sandbox.authority.server_context(f"{key.name}.{key.namespace}.svc")
        port = self.client_config["service"]["port"]
        self._server = HttpsServer(live["spec"]["clusterIP"], port, context, self._respond)

    def stop(self) -> None:
        self._server.stop()

    def _respond(self, _path: str, body: bytes) -> tuple[int, bytes] | None:
        if not self._alive():
            return None
        review = json.loads(body)
        request = review.pop("request")
        self.requests.append(request)
        review["response"] = {"uid": request["uid"], **self._answer(request)}
        return 200, json.dumps(review).encode()


def admission(sandbox: Sandbox, service: Obj, workload: Obj, decide: Decide) -> Webhook:
    def answer(request: Obj) -> Obj:
        verdict = decide(request)
        if isinstance(verdict, str):
            return {"allowed": False, "status": {"code": 403, "message": verdict}}
        if not verdict:
            return {"allowed": True}
        patch = base64.b64encode(json.dumps(verdict).encode()).decode()
        return {"allowed": True, "patchType": "JSONPatch", "patch": patch}

    return Webhook(sandbox, service, workload, answer)


def conversion(
    sandbox: Sandbox, service: Obj, workload: Obj, convert: Convert | None = None
) -> Webhook:
    def answer(request: Obj) -> Obj:
        wanted = request["desiredAPIVersion"]
        converted = [
            (convert(obj, wanted) if convert else obj) | {"apiVersion": wanted}
            for obj in request["objects"]
        ]
        return {"result": {"status": "Success"}, "convertedObjects": converted}

    return Webhook(sandbox, service, workload, answer)
