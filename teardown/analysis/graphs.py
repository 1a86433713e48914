"""Graph searches. They use no recursion, since chains of owners can be of any length."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

from teardown.model.objects import Obj

N = TypeVar("N", bound=Hashable)


def closure(start: Iterable[N], neighbours: Callable[[N], Iterable[N]]) -> set[N]:
    found = set(start)
    frontier = list(found)
    while frontier:
        for node in neighbours(frontier.pop()):
            if node not in found:
                found.add(node)
                frontier.append(node)
    return found


def related(start: Iterable[Obj], neighbours: Callable[[Obj], Iterable[Obj]]) -> list[Obj]:
    """The closure of some objects, each once, and the nearest first."""
    found = {obj.ref: obj for obj in start}
    queue = deque(found.values())
    while queue:
        for obj in neighbours(queue.popleft()):
            if obj.ref not in found:
                found[obj.ref] = obj
                queue.append(obj)
    return list(found.values())


def path(edges: Mapping[N, Iterable[N]], start: N, goal: N) -> list[N] | None:
    came_from = {start: start}
    queue = deque([start])
    while queue and goal not in came_from:
        node = queue.popleft()
        for neighbour in edges.get(node, ()):
            if neighbour not in came_from:
                came_from[neighbour] = node
                queue.append(neighbour)
    if goal not in came_from:
        return None
    nodes = [goal]
    while nodes[-1] != start:
        nodes.append(came_from[nodes[-1]])
    return nodes[::-1]


def components(edges: Mapping[N, Iterable[N]]) -> Iterator[list[N]]:
    """Strongly connected components (Tarjan), each after all that it points to."""
    index: dict[N, int] = {}
    low: dict[N, int] = {}  # Holds only nodes that are still on the stack.
    stack: list[N] = []

    def enter(node: N) -> tuple[N, Iterator[N], int]:
        index[node] = low[node] = len(index)
        stack.append(node)
        return node, iter(edges.get(node, ())), len(stack) - 1

    for root in edges:
        walk = [] if root in index else [enter(root)]
        while walk:
            node, neighbours, depth = walk[-1]
            for neighbour in neighbours:
                if neighbour not in index:
                    walk.append(enter(neighbour))
                    break
                low[node] = min(low[node], low.get(neighbour, low[node]))
            else:
                walk.pop()
                if low[node] < index[node]:
                    low[walk[-1][0]] = min(low[walk[-1][0]], low[node])
                    continue
                component = stack[depth:]
                del stack[depth:]
                for member in component:
                    del low[member]
                yield component
