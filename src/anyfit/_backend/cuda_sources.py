"""CUDA C++ for `cupy_kernels`. It includes no header, so NVRTC alone compiles it.

Every array is packed, every size is a 64-bit integer, and every grid has one dimension.
"""

THREADS = 256
#: A block of threads computes the distances between this many rows of each matrix.
TILE = 128

# A float is ranked by its bits, which serves float16 too.
_RANK = """
__device__ Bits rank_of(Bits bits) {
    const Bits sign = (Bits)1 << (8 * sizeof(Bits) - 1), size = bits & (sign - 1);
    if (size > INFINITY_BITS) return (Bits)~(Bits)0;  // NaN comes last
    return bits & sign ? sign - size : sign + size;
}
"""

_GROUP_MINIMA = """
extern "C" __global__ void group_minima(
    const Bits* values, Bits* out, long long n_rows, long long size, long long n_groups
) {
    const long long place = (long long)blockIdx.x * THREADS + threadIdx.x;
    if (place >= n_rows * n_groups) return;
    const Bits* member = values + place / n_groups * n_groups * size + place % n_groups;
    Bits best = *member;
    #pragma unroll 8
    for (long long i = 1; i < size; i++) {
        const Bits next = member[i * n_groups];
        if (rank_of(next) < rank_of(best)) best = next;
    }
    out[place] = best;
}
"""

_TAKE_IN_ROWS = """
extern "C" __global__ void take_in_rows(
    const Bits* values, const long long* positions, Bits* out,
    long long n_rows, long long width, long long count
) {
    const long long place = (long long)blockIdx.x * THREADS + threadIdx.x;
    if (place < n_rows * count) out[place] = values[place / count * width + positions[place]];
}
"""

# Radix selection, by one block for each segment of a row. A tie goes to the lower position.
_K_SMALLEST = """
extern "C" __global__ void k_smallest(
    const Bits* values, long long* out, long long width, long long n_segments, long long k
) {
    __shared__ int counts[256], n_below[THREADS], n_equal[THREADS], wanted;
    __shared__ Bits kth;
    const int thread = threadIdx.x;
    const long long segment = blockIdx.x % n_segments, first = width * segment / n_segments;
    const long long length = width * (segment + 1) / n_segments - first;
    values += blockIdx.x / n_segments * width + first;
    out += blockIdx.x * k;

    // Find the kth rank a byte at a time. `wanted` values that share its known bytes belong.
    if (thread == 0) kth = 0, wanted = (int)k;
    Bits known = 0;
    for (int shift = 8 * (int)sizeof(Bits) - 8; shift >= 0; shift -= 8) {
        for (int digit = thread; digit < 256; digit += THREADS) counts[digit] = 0;
        __syncthreads();
        for (long long j = thread; j < length; j += THREADS) {
            const Bits rank = rank_of(values[j]);
            if ((rank & known) == kth) atomicAdd(&counts[rank >> shift & 255], 1);
        }
        __syncthreads();
        if (thread == 0) {
            int digit = 0, left = wanted;
            while (counts[digit] < left) left -= counts[digit++];
            kth |= (Bits)digit << shift, wanted = left;
        }
        known |= (Bits)255 << shift;
        __syncthreads();
    }

    // Each thread counts in a run of positions, learns what comes before it, and writes.
    const long long start = length * thread / THREADS, stop = length * (thread + 1) / THREADS;
    int below = 0, equal = 0;
    for (long long j = start; j < stop; j++) {
        const Bits rank = rank_of(values[j]);
        below += rank < kth, equal += rank == kth;
    }
    n_below[thread] = below, n_equal[thread] = equal;
    __syncthreads();
    if (thread < 2) {
        int* totals = thread ? n_below : n_equal;
        for (int i = 1; i < THREADS; i++) totals[i] += totals[i - 1];
    }
    __syncthreads();
    equal = n_equal[thread] - equal;
    out += n_below[thread] - below + (equal < wanted ? equal : wanted);
    for (long long j = start; j < stop; j++) {
        const Bits rank = rank_of(values[j]);
        if (rank < kth || (rank == kth && equal++ < wanted)) *out++ = first + j;
    }
}
"""

# A and B are stored a column at a time, with room for a whole number of tiles. A thread holds
# 8 x 8 distances in registers, and neighbouring threads read neighbouring rows of B.
_DISTANCES = """
extern "C" __global__ void NAME(
    const Real* __restrict__ A, const Real* __restrict__ B, Real* __restrict__ out,
    long long n_a, long long n_b, long long width
) {
    const long long tiles_a = (n_a + TILE - 1) / TILE, tiles_b = (n_b + TILE - 1) / TILE;
    const long long i = blockIdx.x % tiles_a * TILE + threadIdx.x / 16 * 8;
    const long long k = blockIdx.x / tiles_a * TILE + threadIdx.x % 16;
    if (i >= n_a || k >= n_b) return;
    Real total[8][8] = {};
    A += i, B += k;
    for (long long j = 0; j < width; j++, A += tiles_a * TILE, B += tiles_b * TILE) {
        #pragma unroll
        for (int r = 0; r < 8; r++) {
            #pragma unroll
            for (int c = 0; c < 8; c++) total[r][c] = JOIN(total[r][c], fabs(A[r] - B[16 * c]));
        }
    }
    #pragma unroll
    for (int r = 0; r < 8; r++) {
        #pragma unroll
        for (int c = 0; c < 8; c++) {
            if (i + r < n_a && k + 16 * c < n_b) out[(i + r) * n_b + k + 16 * c] = total[r][c];
        }
    }
}
"""

# CuPy compiles with -ftz=true, under which even a cast takes a subnormal float32 for zero.
_WIDEN = """
extern "C" __global__ void widen(const unsigned int* values, double* out, long long count) {
    const long long place = (long long)blockIdx.x * THREADS + threadIdx.x;
    if (place >= count) return;
    const unsigned int bits = values[place], size = bits & 0x7fffffff;
    const double least = bits >> 31 ? -1.4012984643248171e-45 : 1.4012984643248171e-45;
    out[place] = size < 0x800000 ? size * least : (double)__uint_as_float(bits);
}
"""

_BITS = {
    2: ("unsigned short", "0x7c00"),
    4: ("unsigned int", "0x7f800000"),
    8: ("unsigned long long", "0x7ff0000000000000"),
}


def _defining(code: str, **macros: object) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in macros.items()) + code


#: By the kernel's name and the size in bytes of one value.
SOURCES = {
    (name, size): _defining(
        f"typedef {bits} Bits;\n{_RANK}{code}", THREADS=THREADS, INFINITY_BITS=infinity
    )
    for name, code in (
        ("group_minima", _GROUP_MINIMA),
        ("take_in_rows", _TAKE_IN_ROWS),
        ("k_smallest", _K_SMALLEST),
    )
    for size, (bits, infinity) in _BITS.items()
} | {
    (name, size): _defining(_DISTANCES, NAME=name, TILE=TILE, Real=real, **{"JOIN(a, b)": join})
    for name, join in (("manhattan", "(a + b)"), ("chebyshev", "fmax(a, b)"))
    for size, real in ((4, "float"), (8, "double"))
}
SOURCES["widen", 4] = _defining(_WIDEN, THREADS=THREADS)
