"""Host loops that stand in for portable definitions, each in one pass over memory."""

from anyfit._backend.numba_kernels.columns import column_argmax, design, group_sums, standardise
from anyfit._backend.numba_kernels.distances import TERMS, all_distances, pair_sums
from anyfit._backend.numba_kernels.losses import finish_logistic, finish_softmax, start_softmax
from anyfit._backend.numba_kernels.networks import adam_update, gate, rectify
from anyfit._backend.numba_kernels.products import combine_chosen, sparse_combine, sparse_times
from anyfit._backend.numba_kernels.trees import add_leaves, walk

__all__ = [
    "TERMS",
    "adam_update",
    "add_leaves",
    "all_distances",
    "column_argmax",
    "combine_chosen",
    "design",
    "finish_logistic",
    "finish_softmax",
    "gate",
    "group_sums",
    "pair_sums",
    "rectify",
    "sparse_combine",
    "sparse_times",
    "standardise",
    "start_softmax",
    "walk",
]
