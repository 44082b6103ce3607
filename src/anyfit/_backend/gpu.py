"""What PyTorch and CuPy share: large blocks, and products that may be rounded."""

from anyfit._backend.space import MEGABYTE, Space


class GpuSpace(Space):
    # With TF32 on, float32 products are no finer than float16 ones, and the switch is not ours.
    product_dtypes = ("float16", "float64")
    float32_operand_error = 2.0**-10

    def tile_bytes(self) -> int:
        # A power of two, so that small changes in free memory do not change how sums are split.
        quarter = max(self.free_bytes() // 4, MEGABYTE)
        return min(1 << (quarter.bit_length() - 1), 8192 * MEGABYTE)

    def block_bytes(self) -> int:
        return self.tile_bytes() // 8
