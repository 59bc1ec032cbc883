// Runs CUDA kernels on the CPU. Each thread of a block is a fibre, which gives way at a barrier or a shuffle.
//
// It is unkind on purpose. A warp runs as far as it can before the next starts, and every other block runs
// backwards, so a missing barrier shows. Shared memory starts as NaN. A barrier that not all threads reach,
// a stray or misaligned address, and a pointer to host memory are errors.

#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include <functional>
#include <tuple>
#include <type_traits>
#include <vector>

#define __device__
#define __global__
#define __launch_bounds__(threads)
#define __shared__ static __attribute__((section("block_memory")))
#define __syncthreads() shim::wait_for_block(__LINE__, __FILE__)

struct alignas(8) float2 { float x, y; };
struct float3 { float x, y, z; };
struct alignas(4) short2 { short x, y; };
struct alignas(2) uchar2 { unsigned char x, y; };
static struct { unsigned x; } threadIdx, blockIdx, gridDim;
extern "C" char __start_block_memory[], __stop_block_memory[];

template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return b > a ? b : a; }
inline void sincospif(float x, float* sine, float* cosine) { *sine = sin(M_PI * x), *cosine = cos(M_PI * x); }

namespace shim {

constexpr int MOST_THREADS = 1024, STACK_BYTES = 1 << 16;
enum State { READY, AT_SHUFFLE, AT_BARRIER, ENDED };

struct Fibre {
    void* place[5];
    State state;
    long barrier;
    unsigned offered, received;
    int source;
    std::vector<char> stack;
};

static Fibre fibres[MOST_THREADS], *running;
static void* scheduler[5];
static sigjmp_buf on_fault;
static std::function<void()> body;

__attribute__((noinline)) static void jump(void** to) { __builtin_longjmp(to, 1); }

__attribute__((noinline)) static void swap(void** from, void** to) {
    if (!__builtin_setjmp(from)) jump(to);
}

static void give_way(State state) {
    running->state = state;
    swap(running->place, scheduler);
}

static void wait_for_block(int line, const char* file) {
    running->barrier = long(file) * 4096 + line;
    give_way(AT_BARRIER);
}

static void fibre_main() {
    for (;;) {
        give_way(ENDED);
        body();
    }
}

__attribute__((noinline)) static void start_fibre(Fibre& fibre) {
    fibre.stack.resize(STACK_BYTES);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {fibre.stack.data(), 0, STACK_BYTES};
    makecontext(&context, fibre_main, 0);
    running = &fibre;
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

static const char* run_warp(int first, bool backwards) {
    for (Fibre* lanes = fibres + first;;) {
        for (int i = 0; i < 32; i++) {
            threadIdx.x = first + (backwards ? 31 - i : i);
            running = fibres + threadIdx.x;
            swap(scheduler, running->place);
        }
        for (int i = 0; i < 32; i++)
            if (lanes[i].state != lanes[0].state) return "the lanes of a warp have parted";
        if (lanes[0].state != AT_SHUFFLE) return nullptr;
        for (int i = 0; i < 32; i++) lanes[i].received = lanes[lanes[i].source].offered;
    }
}

static const char* run_block(int threads, bool backwards) {
    memset(__start_block_memory, 0xff, __stop_block_memory - __start_block_memory);
    do {
        for (int i = 0; i < threads; i += 32)
            if (auto error = run_warp(backwards ? threads - 32 - i : i, backwards)) return error;
        for (int i = 0; i < threads; i++)
            if (fibres[i].state != fibres[0].state || (fibres[0].state == AT_BARRIER && fibres[i].barrier != fibres[0].barrier))
                return "not all threads reach a barrier";
    } while (fibres[0].state != ENDED);
    return nullptr;
}

static const char* run_grid(int blocks, int threads) {
    if (threads % 32 || threads > MOST_THREADS) return "a block is not whole warps";
    for (int i = 0; i < threads; i++)
        if (fibres[i].state != ENDED) start_fibre(fibres[i]);
    struct sigaction catcher = {}, earlier[2];
    catcher.sa_handler = [](int) { siglongjmp(on_fault, 1); };
    sigaction(SIGSEGV, &catcher, earlier), sigaction(SIGILL, &catcher, earlier + 1);
    const char* volatile error = nullptr;
    if (sigsetjmp(on_fault, 1)) error = "a stray or misaligned address, or an overflow";
    gridDim.x = blocks;
    static bool backwards;
    for (blockIdx.x = 0; !error && blockIdx.x < gridDim.x; blockIdx.x++) error = run_block(threads, backwards = !backwards);
    sigaction(SIGSEGV, earlier, nullptr), sigaction(SIGILL, earlier + 1, nullptr);
    return error;
}

struct Launch {
    int blocks, threads;
    const char* parameters;
    size_t size;
    bool (*on_device)(const void*);
};

// Parameters lie in order, each at its own alignment, as CUDA has them.
template <class... Types> const char* launch(void (*kernel)(Types...), const Launch& how) {
    size_t at = 0;
    bool reachable = true;
    auto next = [&](auto value) {
        at = (at + alignof(decltype(value)) - 1) / alignof(decltype(value)) * alignof(decltype(value)) + sizeof value;
        if (at <= how.size) memcpy(&value, how.parameters + at - sizeof value, sizeof value);
        if constexpr (std::is_pointer_v<decltype(value)>) reachable &= how.on_device(value);
        if constexpr (std::is_class_v<decltype(value)>) reachable &= how.on_device(value.ring);
        return value;
    };
    std::tuple<Types...> arguments{next(Types{})...};
    if (at != how.size) return "the parameters are not the kernel's";
    if (!reachable) return "a pointer is not to the device's memory";
    body = [&] { std::apply(kernel, arguments); };
    return run_grid(how.blocks, how.threads);
}

}  // namespace shim

static unsigned __shfl_sync(unsigned, unsigned value, int source) {
    shim::running->offered = value, shim::running->source = source & 31;
    shim::give_way(shim::AT_SHUFFLE);
    return shim::running->received;
}

#define EXPORT_KERNEL(name) \
    extern "C" const char* launch_##name(const shim::Launch* how) { return shim::launch(name, *how); }
