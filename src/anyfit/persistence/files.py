"""Saving and loading a model as one safetensors file."""

import json
import os
import shutil
import uuid
import zlib
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy

from anyfit._backend import Array
from anyfit._version import __version__
from anyfit.persistence.encoding import Encoder, decode

FORMAT_VERSION = 1


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model, a search, or a pipeline of anyfit's parts, from any device.

    The file is replaced in one step, so an interrupted save leaves the old one whole. A model that
    holds a Python function is refused.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(Ridge(alpha=2.0), f"{folder}/model.safetensors")
    ...     load(f"{folder}/model.safetensors")
    Ridge(alpha=2.0)
    """
    if not hasattr(model, "fit"):
        raise TypeError(f"save takes a model and then a path, not a {type(model).__name__}.")
    encoder = Encoder()
    header = json.dumps(encoder.encode(model, type(model).__name__), allow_nan=False)
    metadata = {
        "format": "anyfit",
        "version": str(FORMAT_VERSION),
        "written_by": __version__,
        "checksum": _checksum(header, encoder.arrays),
        "model": header,
    }
    content, target = safetensors.numpy.save(encoder.arrays, metadata), Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {target.parent} to save in.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote, as a NumPy model. No code in the file is run.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(LinearRegression().fit([[0], [1]], [1, 3]), f"{folder}/line.safetensors")
    ...     load(f"{folder}/line.safetensors").predict([[2]]).round(6)
    array([5.])
    """
    with open(path, "rb"):  # for Python's own errors about a missing file or a folder
        pass
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != "anyfit":
                raise ValueError("it is a safetensors file of some other program")
            if int(metadata["version"]) > FORMAT_VERSION:
                raise ValueError(
                    f"it has format version {metadata['version']}, and this anyfit reads up to "
                    f"{FORMAT_VERSION}. Upgrade anyfit"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["checksum"] != _checksum(metadata["model"], arrays):
            raise ValueError("it has been damaged or edited, for its checksum does not match")
        return decode(json.loads(metadata["model"]), arrays)
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"Cannot load {path}: it is truncated, or no model file ({error})."
        ) from error
    except ValueError as error:
        raise ValueError(f"Cannot load {path}: {error}.") from error
    except (KeyError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise ValueError(
            f"Cannot load {path}: its header is malformed ({error!r:.100})."
        ) from error


def _checksum(header: str, arrays: dict[str, Array]) -> str:
    total = zlib.crc32(header.encode())
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].reshape(-1).view("u1"), total)
    return f"{total:08x}"
