// Sums, searches and scans by a whole block. Every thread must call them, and each gets the very same answer,
// so that branches on it never part a block's threads.

constexpr int LANES = 32;
constexpr int WARPS = THREADS / LANES;
constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int LARGEST_INT = 0x7fffffff;

template <class T> union Words {
    static constexpr int COUNT = sizeof(T) / 4;
    T value;
    unsigned words[COUNT];
};

__shared__ unsigned from_warps[WARPS][4];

__device__ inline int lane() { return threadIdx.x % LANES; }
__device__ inline int warp() { return threadIdx.x / LANES; }

// The value held by another lane. Lanes count modulo 32.
template <class T> __device__ T of_lane(T value, int source) {
    Words<T> parts{value};
    for (int i = 0; i < parts.COUNT; i++) parts.words[i] = __shfl_sync(ALL_LANES, parts.words[i], source & (LANES - 1));
    return parts.value;
}

template <class T> __device__ void publish(T value, int from_lane) {
    static_assert(sizeof(T) <= sizeof(from_warps[0]), "too large to share");
    Words<T> parts{value};
    __syncthreads();  // The last values published may still be being read.
    if (lane() == from_lane)
        for (int i = 0; i < parts.COUNT; i++) from_warps[warp()][i] = parts.words[i];
    __syncthreads();
}

template <class T> __device__ T published(int by_warp) {
    Words<T> parts;
    for (int i = 0; i < parts.COUNT; i++) parts.words[i] = from_warps[by_warp][i];
    return parts.value;
}

template <class T, class Join> __device__ T fold_to_first_lane(T value, Join join) {
    for (int distance = LANES / 2; distance; distance /= 2) value = join(value, of_lane(value, lane() + distance));
    return value;
}

template <class T, class Join> __device__ T warp_reduce(T value, Join join) {
    return of_lane(fold_to_first_lane(value, join), 0);
}

// It is a barrier too.
template <class T, class Join> __device__ T block_reduce(T value, Join join) {
    publish(fold_to_first_lane(value, join), 0);
    value = published<T>(0);
    for (int other = 1; other < WARPS; other++) value = join(value, published<T>(other));
    return value;
}

// `start` joined with the values of all earlier threads, in order.
template <class T, class Join> __device__ T block_scan(T start, T value, Join join) {
    for (int distance = 1; distance < LANES; distance *= 2) {
        T earlier = of_lane(value, lane() - distance);
        if (lane() >= distance) value = join(earlier, value);
    }
    publish(value, LANES - 1);
    T earlier = of_lane(value, lane() - 1);
    for (int other = 0; other < warp(); other++) start = join(start, published<T>(other));
    return lane() ? join(start, earlier) : start;
}

struct Add {
    __device__ float operator()(float a, float b) const { return a + b; }
    __device__ double operator()(double a, double b) const { return a + b; }
    __device__ float2 operator()(float2 a, float2 b) const { return {a.x + b.x, a.y + b.y}; }
    __device__ float3 operator()(float3 a, float3 b) const { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
};

// A candidate in a search. Of two with one merit, the one with the lower `order` wins, as in a loop.
struct Best {
    float merit;
    int order, other;
};

struct Better {
    __device__ Best operator()(Best a, Best b) const {
        return b.merit > a.merit || (b.merit == a.merit && b.order < a.order) ? b : a;
    }
};

struct Span {
    int start, end;
};

// This thread's consecutive share of `count` items. An odd length keeps lanes on different banks.
__device__ inline Span own_share(int count) {
    int each = (count + THREADS - 1) / THREADS | 1, start = min(count, int(threadIdx.x) * each);
    return {start, min(count, start + each)};
}

// Room for a block's work on one pulse: on the chip if it fits, else the block's part of `scratch`.
__shared__ float2 on_chip[ON_CHIP_POINTS];

__device__ inline float2* room_for(long long points, float2* scratch, long long scratch_points) {
    return points <= ON_CHIP_POINTS ? on_chip : scratch + blockIdx.x * scratch_points;
}
