"""A tree as indented text."""

from collections.abc import Callable

from anyfit.trees.view import TreeView


def tree_text(
    tree: TreeView,
    conditions: Callable[[int], tuple[str, str]],
    verdict: Callable[[int], str],
    max_depth: int | None,
) -> str:
    """A line for each branch, with its rule, and one for each leaf, with its verdict and rows."""
    lines, stack = [], [(0, 0, "")]
    while stack:
        node, depth, rule = stack.pop()
        if rule:
            lines.append(f"{'|   ' * (depth - 1)}|--- {rule}")
        left = int(tree.children_left[node])
        if left >= 0 and depth != max_depth:
            on_left, on_right = conditions(node)
            stack += [(left + 1, depth + 1, on_right), (left, depth + 1, on_left)]
            continue
        n_rows = int(tree.n_node_samples[node])
        rows = f"{n_rows:,} row{'s' * (n_rows != 1)}{', split further' * (left >= 0)}"
        lines.append(f"{'|   ' * depth}|--- {verdict(node)} ({rows})")
    return "\n".join(lines) + "\n"
