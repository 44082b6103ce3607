"""Support vector machines."""

from anyfit.svm.linear import LinearSVC, LinearSVM
from anyfit.svm.svc import SVC
from anyfit.svm.svr import SVR

__all__ = ["SVC", "SVR", "LinearSVC", "LinearSVM"]
