"""The portable definition of grouped column moments."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anyfit._backend.space import Array, Space


def group_moments(
    space: "Space", X: "Array", groups: "Array | None", n_groups: int, weight: "Array | None"
) -> "tuple[Array, Array, Array]":
    """Sums are taken about a row of each group, so a constant column has no spread at all."""
    xp = space.xp
    if groups is None:
        members = space.full((1, X.shape[0]), 1.0)
        anchors = space.wide(X[:1, :])
        deviations = X - anchors
    else:
        members = space.wide(space.arange(n_groups)[:, None] == groups)
        anchors = space.wide(space.take_rows(X, xp.argmax(members, axis=1)))
        deviations = X - space.take_rows(anchors, groups)
    if weight is not None:
        members = members * weight
    total = xp.sum(members, axis=1)
    sums = members @ deviations
    deviations *= deviations
    return about_the_mean(space, total, anchors, sums, members @ deviations)


def about_the_mean(
    space: "Space", total: "Array", anchors: "Array", sums: "Array", squares: "Array"
) -> "tuple[Array, Array, Array]":
    """Turn sums about the anchors into the weight, the mean and the squares about the mean."""
    xp = space.xp
    present = total[:, None] > 0
    shift = sums / xp.where(present, total[:, None], 1.0)
    squares = squares - shift * sums
    return total, xp.where(present, anchors + shift, 0.0), xp.where(squares < 0, 0.0, squares)
