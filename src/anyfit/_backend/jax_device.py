"""JAX arrays. They cannot be changed in place, so NumPy computes for them on the host."""

from typing import Any

import jax
import numpy as np

from anyfit._backend.arrays import Array, to_host
from anyfit._backend.device import Device, parse_device, survives_cast
from anyfit._backend.numpy_device import HOST


class JaxDevice(Device):
    """Its id is a platform and a position among that platform's devices, which pickle."""

    library, namespace, may_round = "jax", "jax.numpy", True

    @classmethod
    def of(cls, array: Array) -> "JaxDevice":
        """For a sharded array, the first of its devices."""
        return cls.named(min(array.sharding.addressable_devices, key=lambda device: device.id))

    @classmethod
    def named(cls, name: Any = None) -> "JaxDevice":
        if name is None:
            return cls.of(jax.device_put(0))
        if not isinstance(name, jax.Device):
            kind, number = parse_device(name)
            try:
                name = jax.local_devices(backend=kind)[number or 0]
            except (RuntimeError, IndexError) as error:
                raise ValueError(
                    f"JAX has no device {name!r}. Its default ones are {jax.local_devices()}."
                ) from error
        return cls((name.platform, jax.local_devices(backend=name.platform).index(name)))

    @property
    def compute_device(self) -> Device:
        return HOST

    def _receive(self, array: Array) -> Array:
        values = np.asarray(to_host(array))
        with np.errstate(over="ignore"):
            return self._from_host(values.astype(_stored_dtype(values)))

    def _from_host(self, values: Array) -> Array:
        platform, position = self.id
        return jax.device_put(values, jax.local_devices(backend=platform)[position])

    def holds(self, values: Array) -> bool:
        ordinary = values.dtype.kind in "biuf" and values.dtype.itemsize <= 8
        return ordinary and survives_cast(values, _stored_dtype(values))

    def take_rows(self, array: Array, rows: Array) -> Array:
        # JAX's own would be compiled anew for each shape.
        return self._from_host(np.asarray(array)[np.asarray(rows)])


def _stored_dtype(values: Array) -> Any:
    """Of 32 bits at most, unless JAX's switch for 64 is on."""
    return jax.dtypes.canonicalize_dtype(values.dtype.newbyteorder("="))
