// Power in 64 sub-bands, for every 64 samples. The twin of channeliser.py.
// A warp holds a transform in its registers, two points to a lane, so it needs no memory and no barrier.

static_assert(BANDS == 2 * LANES && FRAME == BANDS, "a lane holds two points");
constexpr int STAGES = 5;

// 32 points across the lanes, decimating in frequency: the result is in bit-reversed order.
__device__ inline float2 across_lanes(float2 value, const float2* twiddles) {
#pragma unroll
    for (int stage = 0; stage < STAGES; stage++) {
        int distance = LANES / 2 >> stage;
        float2 other = of_lane(value, lane() ^ distance);
        value = lane() & distance ? (other - value) * twiddles[stage] : value + other;
    }
    return value;
}

extern "C" __global__ void __launch_bounds__(THREADS)
channelise(Samples samples, long long start, long long frames, float offset_real, float offset_imag,
           const float* window, float2* powers) {
    float rising = window[lane()], falling = window[lane() + LANES];
    float2 odd_turn = phasor(-float(lane()) / BANDS), twiddles[STAGES], offset{offset_real, offset_imag};
    int pair = 0;
#pragma unroll
    for (int stage = 0; stage < STAGES; stage++) {
        int distance = LANES / 2 >> stage;
        twiddles[stage] = phasor(-float(lane() % distance) / (2 * distance));
        pair |= lane() & distance ? 1 << stage : 0;
    }
    for (long long frame = blockIdx.x * WARPS + warp(); frame < frames; frame += gridDim.x * WARPS) {
        long long first = start + frame * FRAME + lane();
        float2 early = unpack(samples, first) - offset, power{0, 0};
#pragma unroll
        for (int half = 1; half <= 2; half++) {
            float2 late = unpack(samples, first + half * LANES) - offset, low = early * rising, high = late * falling;
            power.x += power_of(across_lanes(low + high, twiddles));
            power.y += power_of(across_lanes((low - high) * odd_turn, twiddles));
            early = late;
        }
        powers[frame * LANES + pair] = power;
    }
}
