"""scikit-learn as a peer: on NumPy for a CPU run, and on CUDA tensors for a GPU run."""

import importlib
import importlib.util
import os
from functools import partial

import sklearn


def sklearn_classes(module, name):
    """A scikit-learn class, and its twin in scikit-learn-intelex where that is installed."""
    classes = {"scikit-learn": getattr(importlib.import_module(f"sklearn.{module}"), name)}
    if importlib.util.find_spec("sklearnex") and importlib.util.find_spec(f"sklearnex.{module}"):
        twin = getattr(importlib.import_module(f"sklearnex.{module}"), name, None)
        classes |= {"intelex": twin} if twin else {}
    return classes


def sklearn_peers(on, module, name, work, *arrays, only=None):
    """`work(cls, *arrays)` for each installed version of a class."""
    classes = sklearn_classes(module, name)
    if on.device == "gpu":
        os.environ["SCIPY_ARRAY_API"] = "1"
        tensors = [on.tensor(array) for array in arrays]

        def on_tensors():
            with sklearn.config_context(array_api_dispatch=True):
                return work(classes["scikit-learn"], *tensors)

        return {"scikit-learn on tensors": on_tensors}
    return {key: partial(work, cls, *arrays) for key, cls in classes.items() if only in (None, key)}
