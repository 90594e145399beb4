"""`torch.utils._pytree`: nested containers as a list of leaves and a structure."""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from rushlight._launcher.absent import AbsentModule

# The rest of that module can be imported, as the whole of a missing one can.
__getattr__ = AbsentModule("torch.utils._pytree").__getattr__

Context = Any
PyTree = Any
_Predicate = Callable[[Any], bool]


class NodeDef(NamedTuple):
    """How a type of container is taken apart into children and a context, and put together."""

    type: Any
    flatten_fn: Callable[[Any], tuple[Iterable[Any], Context]]
    unflatten_fn: Callable[[list[Any], Context], Any]


SUPPORTED_NODES: dict[Any, NodeDef] = {}


def register_pytree_node(cls: Any, flatten_fn: Any, unflatten_fn: Any, **for_export: Any) -> None:
    """Makes instances of exactly this type containers instead of leaves."""
    if cls in SUPPORTED_NODES:
        raise ValueError(f"register_pytree_node: {cls} is already registered")
    SUPPORTED_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn)


def _dict_flatten(mapping: Any) -> tuple[list[Any], Context]:
    return list(mapping.values()), list(mapping)


def _dict_unflatten(values: Iterable[Any], keys: Context) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


_register_pytree_node = register_pytree_node
register_pytree_node(tuple, lambda node: (node, None), lambda items, _: tuple(items))
register_pytree_node(list, lambda node: (node, None), lambda items, _: items)
register_pytree_node(dict, _dict_flatten, _dict_unflatten)
register_pytree_node(collections.deque, lambda node: (node, node.maxlen), collections.deque)
register_pytree_node(
    collections.OrderedDict,
    _dict_flatten,
    lambda items, keys: collections.OrderedDict(_dict_unflatten(items, keys)),
)
register_pytree_node(
    collections.defaultdict,
    lambda node: (node.values(), (node.default_factory, list(node))),
    lambda items, context: collections.defaultdict(context[0], _dict_unflatten(items, context[1])),
)
# Stands for named tuples, and for the results of operators such as `max`, which take one sequence.
register_pytree_node(
    collections.namedtuple,
    lambda node: (node, type(node)),
    lambda items, kind: kind(*items) if hasattr(kind, "_make") else kind(items),
)


def _get_node_type(node: object) -> Any:
    is_named = isinstance(node, tuple) and (hasattr(node, "_fields") or hasattr(node, "n_fields"))
    return collections.namedtuple if is_named and type(node) not in SUPPORTED_NODES else type(node)


@dataclasses.dataclass
class TreeSpec:
    """A tree without its leaves. That of a leaf has no type."""

    type: Any
    context: Context
    children_specs: list["TreeSpec"]

    def is_leaf(self) -> bool:
        return self.type is None

    @property
    def num_leaves(self) -> int:
        return 1 if self.is_leaf() else sum(child.num_leaves for child in self.children_specs)

    def unflatten(self, leaves: Iterable[Any]) -> PyTree:
        """The tree with these leaves."""
        leaves = list(leaves)
        if len(leaves) != self.num_leaves:
            raise ValueError(f"unflatten: got {len(leaves)} leaves; expected {self.num_leaves}")
        return self._filled(iter(leaves))

    def _filled(self, leaves: Iterator[Any]) -> PyTree:
        if self.is_leaf():
            return next(leaves)
        children = [child._filled(leaves) for child in self.children_specs]
        return SUPPORTED_NODES[self.type].unflatten_fn(children, self.context)

    def flatten_up_to(self, tree: PyTree) -> list[PyTree]:
        """The parts of `tree` that lie where this structure has its leaves."""
        if self.is_leaf():
            return [tree]
        if _get_node_type(tree) is self.type:
            if self.type is dict and tree.keys() == set(self.context):
                tree = {key: tree[key] for key in self.context}
            children, context = SUPPORTED_NODES[self.type].flatten_fn(tree)
            if context == self.context:
                pairs = zip(self.children_specs, children, strict=True)
                return [part for spec, child in pairs for part in spec.flatten_up_to(child)]
        raise ValueError(f"flatten_up_to: a {type(tree).__name__} does not match {self}")


def LeafSpec() -> TreeSpec:
    """The structure of a leaf."""
    return TreeSpec(None, None, [])


def _collect(node: PyTree, is_leaf: _Predicate | None, leaves: list[Any]) -> TreeSpec:
    definition = None if is_leaf and is_leaf(node) else SUPPORTED_NODES.get(_get_node_type(node))
    if definition is None:
        leaves.append(node)
        return LeafSpec()
    children, context = definition.flatten_fn(node)
    specs = [_collect(child, is_leaf, leaves) for child in children]
    return TreeSpec(definition.type, context, specs)


def tree_flatten(tree: PyTree, is_leaf: _Predicate | None = None) -> tuple[list[Any], TreeSpec]:
    """The leaves, depth first, and the structure."""
    leaves: list[Any] = []
    return leaves, _collect(tree, is_leaf, leaves)


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> PyTree:
    """The inverse of `tree_flatten`."""
    return treespec.unflatten(leaves)


def tree_leaves(tree: PyTree, is_leaf: _Predicate | None = None) -> list[Any]:
    """The first result of `tree_flatten`."""
    return tree_flatten(tree, is_leaf)[0]


def tree_structure(tree: PyTree, is_leaf: _Predicate | None = None) -> TreeSpec:
    """The second result of `tree_flatten`."""
    return tree_flatten(tree, is_leaf)[1]


def tree_map(
    func: Callable[..., Any], tree: PyTree, *rests: PyTree, is_leaf: _Predicate | None = None
) -> PyTree:
    """A like tree of what `func` gives for each leaf and what the other trees have in its place."""
    leaves, spec = tree_flatten(tree, is_leaf)
    return spec.unflatten(map(func, leaves, *map(spec.flatten_up_to, rests)))


def tree_map_only(
    wanted: Any, /, func: Callable[[Any], Any], tree: PyTree, is_leaf: _Predicate | None = None
) -> PyTree:
    """`tree_map` for the leaves of some types, or those that a predicate accepts."""
    is_predicate = callable(wanted) and not isinstance(wanted, type)

    def apply(leaf: Any) -> Any:
        return func(leaf) if (wanted(leaf) if is_predicate else isinstance(leaf, wanted)) else leaf

    return tree_map(apply, tree, is_leaf=is_leaf)
