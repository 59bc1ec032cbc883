// A block's transform of 2^k or 3 * 2^k points, passing to and fro between two buffers (Stockham's order).

struct Buffers {
    float2 *values, *spare;
    int size;
};

__device__ inline int transform_size(int count) {
    int padded = max(count + PADDING, SHORTEST_TRANSFORM), size = SHORTEST_TRANSFORM;
    while (size < padded) size *= 2;
    return size / 4 * 3 >= padded ? size / 4 * 3 : size;
}

// Join transforms of `done` points, a power of two, into ones RADIX times as long.
template <int RADIX> __device__ void join_transforms(Buffers& work, int done) {
    int apart = work.size / RADIX;
    for (int j = threadIdx.x; j < apart; j += THREADS) {
        int k = j & (done - 1);
        float2 turn = phasor(-float(k) / (done * RADIX)), *out = work.spare + (j - k) * RADIX + k;
        float2 a = work.values[j], b = work.values[j + apart] * turn;
        if constexpr (RADIX == 2) {
            out[0] = a + b, out[done] = a - b;
        } else if constexpr (RADIX == 3) {
            float2 c = work.values[j + 2 * apart] * (turn * turn);
            float2 middle = a - (b + c) * 0.5f, side = float2{b.y - c.y, c.x - b.x} * 0.866025404f;
            out[0] = a + b + c, out[done] = middle + side, out[2 * done] = middle - side;
        } else {
            float2 twice = turn * turn;
            float2 c = work.values[j + 2 * apart] * twice, d = work.values[j + 3 * apart] * (twice * turn);
            float2 side{b.y - d.y, d.x - b.x};
            out[0] = (a + c) + (b + d), out[done] = (a - c) + side;
            out[2 * done] = (a + c) - (b + d), out[3 * done] = (a - c) - side;
        }
    }
    __syncthreads();
    work = {work.spare, work.values, work.size};
}

__device__ inline void transform(Buffers& work) {
    int twos = work.size % 3 ? work.size : work.size / 3, done = 1;
    for (; 4 * done <= twos; done *= 4) join_transforms<4>(work, done);
    if (done < twos) join_transforms<2>(work, done);
    if (twos < work.size) join_transforms<3>(work, twos);
}
