"""Finding a NodePath again, in this world or in one that is built in the same way."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from panda3d.core import NodePath, PandaNode, WeakNodePath

from followrig.base.saved import saved
from followrig.world.saved import Register

ROOT = "root"
"""The landmark that is the world's root."""


@saved("address.node")
class NodeAddress(NamedTuple):
    landmark: str
    """The key of the nearest node above it that has one, or ROOT, or "" if there is none."""
    names: tuple[str, ...]
    """Of the nodes on the way down from there. With no landmark, the top node is the first."""
    twins: tuple[int, ...] = ()
    """Two numbers for each name: its place among the siblings that share it, and their count."""

    def __str__(self) -> str:
        return repr("/".join(self.names) or self.landmark)

    def find(self, sim: Any, known: Sequence[Any] = ()) -> NodePath | None:
        """`known` are targets that it may well be, such as a follower's present one."""
        paths = [path for path in known if isinstance(path, NodePath) and not path.is_empty()]
        addresses: Addresses = sim.addresses
        return addresses.find(self, paths)


class Addresses:
    """A NodePath keeps the address that it was first given, though its siblings come and go."""

    def __init__(self, root: NodePath, register: Register) -> None:
        self._root, self._register = root, register
        self._addresses: dict[int, NodeAddress] = {}
        """By each NodePath's own key."""
        self._paths: dict[NodeAddress, tuple[int, WeakNodePath]] = {}
        self.forget_layout()

    def forget_layout(self) -> None:
        """Call this whenever the scene may have changed."""
        self._siblings: dict[PandaNode, dict[str, dict[PandaNode, int]]] = {}
        self._by_key: dict[str, PandaNode] | None = None

    def audit(self) -> None:
        self.forget_layout()
        for address, (key, path) in list(self._paths.items()):
            if path.was_deleted():
                del self._paths[address]
                self._addresses.pop(key, None)

    def of(self, path: NodePath) -> NodeAddress:
        landmark, nodes = self._route(path)
        names, address = tuple(node.name for node in nodes), self._addresses.get(path.get_key())
        if address is not None and address[:2] == (landmark, names):
            return address
        twins: list[int] = []
        for depth, node in zip(range(len(nodes), 0, -1), nodes, strict=True):
            has_parent = depth < path.get_num_nodes()
            same = self._named(path.get_node(depth), node.name) if has_parent else {node: 0}
            twins += same[node], len(same)
        address = NodeAddress(landmark, names, tuple(twins))
        while self._remembered(address):  # Another had this place earlier, and is still there.
            address = NodeAddress(landmark, names, (*address.twins, 0))
        self._addresses[path.get_key()] = address
        self._paths[address] = path.get_key(), WeakNodePath(path)
        return address

    def find(self, address: NodeAddress, known: Sequence[NodePath]) -> NodePath | None:
        found = self._remembered(address) or self._walk(address)
        for path in known:
            if path == found if found else self._has_names(path, address):
                return path
        return found

    def _route(self, path: NodePath) -> tuple[str, list[PandaNode]]:
        """The landmark, and the nodes on the way down from it."""
        register, root, below = self._register, self._root.node(), list[PandaNode]()
        for node in path.get_nodes():
            if node == root:
                return ROOT, below[::-1]
            identity = register.nodes.get(node)
            if key := identity.key if identity else register.landmarks.get(node):
                return key, below[::-1]
            below.append(node)
        return "", below[::-1]

    def _has_names(self, path: NodePath, address: NodeAddress) -> bool:
        if any(node in self._register.going for node in path.get_nodes()):
            return False
        landmark, nodes = self._route(path) if address.landmark else ("", path.get_nodes()[::-1])
        names = "/".join(node.name for node in nodes)
        return (landmark, names) == (address.landmark, "/".join(address.names))

    def _remembered(self, address: NodeAddress) -> NodePath | None:
        weak = self._paths[address][1] if address in self._paths else None
        path = None if weak is None or weak.was_deleted() else weak.get_node_path()
        return path if path and self._has_names(path, address) else None

    def _walk(self, address: NodeAddress) -> NodePath | None:
        """Where siblings share a name, they must be as many as they were."""
        root, names, twins = self._root, address.names, address.twins
        if address.landmark == ROOT:
            paths = [NodePath(root)]
        elif address.landmark:
            node = self._landmark(address.landmark)
            paths = [NodePath.any_path(node)] if node else []
        else:
            paths = [root.get_top()] if names[0] == root.get_top().name else []
            names, twins = names[1:], twins[2:]
        for depth, name in enumerate(names):
            if address.twins:
                place, count = twins[2 * depth : 2 * depth + 2]
                same = self._named(paths[0].node(), name) if paths else {}
                paths = [NodePath(paths[0], [*same][place])] if len(same) == count else []
            else:
                paths = [child for path in paths for child in path.children if child.name == name]
        return paths[0] if len(paths) == 1 else None

    def _landmark(self, key: str) -> PandaNode | None:
        if self._by_key is None:
            register = self._register
            keys = {node: own.key for node, own in register.nodes.items()} | register.landmarks
            self._by_key = {key: node for node, key in keys.items() if node not in register.going}
        return self._by_key.get(key)

    def _named(self, parent: PandaNode, name: str) -> dict[PandaNode, int]:
        """The children of that name that have no key of their own, each with its place."""
        if parent not in self._siblings:
            register, by_name = self._register, dict[str, dict[PandaNode, int]]()
            for child in (*parent.get_children(), *parent.get_stashed()):
                if child not in register.nodes and child not in register.landmarks:
                    same = by_name.setdefault(child.name, {})
                    same[child] = len(same)
            self._siblings[parent] = by_name
        return self._siblings[parent].get(name, {})
