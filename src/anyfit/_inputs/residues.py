"""What float64 rounds off integers beyond 2^53, for the models that compare values exactly."""

from anyfit._backend import HOST, Array, device_of, dtype_name


def integer_residue(values: Array) -> Array | None:
    """`values - float64(values)`, in float32; None where that is zero for certain."""
    name = dtype_name(values)
    if name not in ("int64", "uint64") or 0 in values.shape:
        return None
    # PyTorch cannot compute on uint64.
    device = HOST if name == "uint64" else device_of(values).compute_device
    xp, values = device.xp, device.put(values)
    # CuPy reduces a strided array in a single thread block.
    packed = values if device.on_host else xp.reshape(values, (-1,))
    if max(int(xp.max(packed)), -int(xp.min(packed))) <= 2**53:
        return None
    low = values & 2047
    residue = (device.float64(values - low) - device.float64(values)) + device.float64(low)
    return device.cast(residue, xp.float32)
