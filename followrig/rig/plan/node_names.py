"""Finds the node that a property names, in files where Blender has copied things."""

from collections import defaultdict

from followrig.base.errors import FollowRigError
from followrig.formats.document import Document
from followrig.formats.fields import quote
from followrig.rig.plan.values import word


class NodeNames:
    def __init__(self, document: Document) -> None:
        self._names, self._in_scene = document.names, document.in_scene
        self._parents = [*document.parents.tolist(), -1]
        self._by_word: dict[str, list[int]] = defaultdict(list)
        for node, name in enumerate(document.names):
            if name:
                self._by_word[word(name)].append(node)
        self._indexed: dict[str, tuple[dict[int, list[int]], dict[int, list[int]]]] = {}

    def __contains__(self, name: str) -> bool:
        return word(name) in self._by_word

    def find(self, name: str, asker: int) -> int | None:
        """The node of that name or, failing any, of that name in another letter case.

        Each instance of a collection repeats its names, so the search widens from the asker, one
        ancestor at a time, and an ancestor's own child comes before those deeper down.
        """
        if name not in self:
            return None
        children, descendants = self._indexed.get(name) or self._index(name)
        while asker not in descendants:
            asker = self._parents[asker]
        found = children.get(asker) or descendants[asker]
        if len(found) > 1:
            raise FollowRigError(
                f"that is ambiguous: the nodes {quote(found)} share the name, so rename all but one"
            )
        return found[0]

    def _index(self, name: str) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
        """Two tables by node, with -1 for the scene: its children of that name, and the nodes of
        that name at or under it. Two of those are enough to show that the name is ambiguous."""
        nodes = self._by_word[word(name)]
        nodes = [node for node in nodes if self._names[node] == name] or nodes
        children: dict[int, list[int]] = {}
        descendants: dict[int, list[int]] = {}
        for node in [node for node in nodes if self._in_scene[node]] or nodes:
            children.setdefault(self._parents[node], []).append(node)
            above = node
            while node not in (found := descendants.setdefault(above, [])) and len(found) < 2:
                found.append(node)
                above = self._parents[above]
        return self._indexed.setdefault(name, (children, descendants))
