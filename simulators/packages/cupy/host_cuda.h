// Enough of CUDA to run a kernel on one core. Blocks run in turn. Where a kernel has barriers, each
// thread has a stack of its own and runs until its next one. Threads go from the last to the first,
// so that one which reads what thread 0 writes, without a barrier between, gets a wrong answer.
#include <math.h>
#include <setjmp.h>
#include <ucontext.h>

#include <type_traits>
#include <utility>

#define __global__
#define __device__ static inline
#define __shared__ static

static struct { unsigned x; } threadIdx, blockIdx;

static inline int atomicAdd(int* address, int value) { return (*address += value) - value; }

static inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }

namespace host {

static struct { jmp_buf place; bool done; char stack[1 << 15]; } threads[1024];
static jmp_buf scheduler;
static void (*body)();
static void** arguments;

static void __attribute__((noinline)) yield() {
    if (!_setjmp(threads[threadIdx.x].place)) _longjmp(scheduler, 1);
}

static void __attribute__((noinline)) resume() {
    if (!_setjmp(scheduler)) _longjmp(threads[threadIdx.x].place, 1);
}

static void serve_blocks() {
    for (;; threads[threadIdx.x].done = true) yield(), body();
}

static void __attribute__((noinline)) start() {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {threads[threadIdx.x].stack, 0, sizeof threads[0].stack};
    makecontext(&context, serve_blocks, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
}

static void run(unsigned n_blocks, unsigned n_threads, bool has_barriers) {
    for (threadIdx.x = 0; has_barriers && threadIdx.x < n_threads; threadIdx.x++) start();
    for (blockIdx.x = 0; blockIdx.x < n_blocks; blockIdx.x++) {
        for (unsigned i = 0; i < n_threads; i++) threads[i].done = false;
        for (bool busy = true; std::exchange(busy, false);) {
            for (threadIdx.x = n_threads; threadIdx.x--;) {
                if (!has_barriers) body();
                else if (!threads[threadIdx.x].done) resume(), busy = true;
            }
        }
    }
}

template <class... T, size_t... I>
static void call(void (*kernel)(T...), std::index_sequence<I...>) {
    kernel(*static_cast<T*>(arguments[I])...);
}

template <class... T>
constexpr int count(void (*)(T...)) { return sizeof...(T); }

// The size of a parameter; for a pointer, minus the size of what it points to.
template <class... T>
static int size_at(void (*)(T...), int place) {
    const int sizes[] = {(std::is_pointer_v<T> ? -1 : 1) * int(sizeof(std::remove_pointer_t<T>))...};
    return sizes[place];
}

}  // namespace host

#define __syncthreads host::yield

#define EXPORT(kernel)                                                                           \
    extern "C" int n_parameters() { return host::count(kernel); }                                \
    extern "C" int size_at(int place) { return host::size_at(kernel, place); }                   \
    extern "C" void run(unsigned n_blocks, unsigned n_threads, void** arguments, int barriers) { \
        host::arguments = arguments;                                                             \
        host::body = [] { host::call(kernel, std::make_index_sequence<host::count(kernel)>()); }; \
        host::run(n_blocks, n_threads, barriers);                                                \
    }
