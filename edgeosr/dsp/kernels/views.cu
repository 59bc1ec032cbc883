// From measured pulses to tiles, a block to a pulse. The twin of normalise.py and views.py.

__device__ inline void to_baseband(const Samples& samples, const Sketch& pulse, long long start, int count, float2* baseband) {
    // The phase is a 64-bit fraction of a cycle, since a float would lose it along a long pulse.
    unsigned long long step = (long long)(-pulse.carrier * 0x1p62) * 4ull;
    float2 dc{float(pulse.dc.real), float(pulse.dc.imag)};
    __syncthreads();  // The buffer may still be being read.
    for (int i = threadIdx.x; i < count; i += THREADS)
        baseband[i] = (unpack(samples, start + i) - dc) * phasor(int(step * i >> 32) * 0x1p-32f);
    __syncthreads();
}

// Points `spacing` samples apart, low-passed to their own rate or to `pass_width`.
struct Resampler {
    const float2* baseband;
    const float* low_pass;
    int count;
    double spacing, width, reach;

    __device__ Resampler(const float2* baseband, const float* low_pass, int count, double spacing, double pass_width)
        : baseband(baseband), low_pass(low_pass), count(count), spacing(spacing),
          width(fmin(1 / spacing, pass_width)), reach(LOBES / width) {}

    __device__ float2 operator[](int point) const {
        double centre = (point + 0.5) * spacing - 0.5, stride = width * ENTRIES_PER_LOBE;
        int first = max(0, int(ceil(centre - reach))), end = min(count, int(floor(centre + reach)) + 1);
        int entry = int(((first - centre + reach) * stride + 0.5) * 65536), step = int(stride * 65536);
        float2 total{0, 0};
        for (int i = first; i < end; i++, entry += step) total = total + baseband[i] * low_pass[entry >> 16];
        return total * float(width);
    }
};

// A pulse with no energy leaves NaN, which the network may swallow, so the host is told too.
__device__ inline void scale_tiles(float* values, int count, float gain, float* told) {
    for (int i = threadIdx.x; i < count; i += THREADS) values[i] *= gain;
    if (threadIdx.x == 0) *told = gain;
}

// The tiles of a long pulse are spread evenly from its start to its end.
__device__ inline long long tile_start(const Sketch& pulse, int span, int index) {
    return pulse.start + (pulse.count - span) * index / max(int(pulse.tiles) - 1, 1);
}

extern "C" __global__ void __launch_bounds__(THREADS)
baseband_view(Samples samples, const Sketch* pulses, long long rows, const float* low_pass, float2* scratch,
              long long scratch_points, float* tiles, float* gains, int length) {
    for (long long row = blockIdx.x; row < rows; row += gridDim.x) {
        const Sketch pulse = pulses[row];
        int span = fmin(double(pulse.count), ceil(pulse.tile_samples));
        float2* baseband = room_for(span, scratch, scratch_points);
        Resampler points(baseband, low_pass, span, pulse.tile_samples / length, pulse.pass_width);
        float* first_tile = tiles + pulse.first_tile * 2 * length;
        double energy = 0;
        for (int index = 0; index < pulse.tiles; index++) {
            to_baseband(samples, pulse, tile_start(pulse, span, index), span, baseband);
            for (int i = threadIdx.x; i < length; i += THREADS) {
                float2 point = points[i];
                first_tile[2 * index * length + i] = point.x, first_tile[(2 * index + 1) * length + i] = point.y;
                energy += double(point.x) * point.x + double(point.y) * point.y;
            }
        }
        double filled = pulse.tiles * length * span / pulse.tile_samples;
        scale_tiles(first_tile, pulse.tiles * 2 * length, sqrt(filled / block_reduce(energy, Add{})), gains + row);
    }
}

// The same angle, and the square root of the size.
__device__ inline float2 as_amplitude(float2 turn) {
    float size = hypotf(turn.x, turn.y);
    return turn * (size > 0 ? 1 / sqrtf(size) : 0.f);
}

extern "C" __global__ void __launch_bounds__(THREADS)
keying_view(Samples samples, const Sketch* pulses, long long rows, const float* low_pass, float2* scratch,
            long long scratch_points, float* tiles, float* gains, int length, int per_step) {
    for (long long row = blockIdx.x; row < rows; row += gridDim.x) {
        const Sketch pulse = pulses[row];
        double step_samples = pulse.tile_samples / length;
        int span = fmin(double(pulse.count), ceil(length * step_samples));
        int steps = fmin(double(length), ceil(span / step_samples));
        float2 *baseband = room_for(span + steps * per_step, scratch, scratch_points), *points = baseband + span;
        Resampler resampled(baseband, low_pass, span, step_samples / per_step, pulse.pass_width);
        float* first_tile = tiles + pulse.first_tile * 5 * length;
        double squares = 0, fourths = 0;
        for (int index = 0; index < pulse.tiles; index++) {
            to_baseband(samples, pulse, tile_start(pulse, span, index), span, baseband);
            for (int i = threadIdx.x; i < steps * per_step; i += THREADS) points[i] = resampled[i];
            __syncthreads();
            for (int step = threadIdx.x; step < length; step += THREADS) {
                float amplitude = 0, share = 1.f / per_step;
                float2 mean{0, 0}, previous_mean{0, 0}, turn{0, 0};
                for (int i = step * per_step; step < steps && i < (step + 1) * per_step; i++) {
                    amplitude += sqrtf(power_of(points[i])) * share;
                    mean = mean + points[i] * share;
                    if (i) turn = turn + points[i] * conjugate(points[i - 1]) * share;
                    if (step) previous_mean = previous_mean + points[i - per_step] * share;
                }
                float2 fast = as_amplitude(turn), slow = as_amplitude(mean * conjugate(previous_mean));
                float* column = first_tile + index * 5 * length + step;
                column[0] = amplitude;
                column[length] = fast.x, column[2 * length] = fast.y;
                column[3 * length] = slow.x, column[4 * length] = slow.y;
                double square = double(amplitude) * amplitude;
                squares += square, fourths += square * square;
            }
        }
        squares = block_reduce(squares, Add{}), fourths = block_reduce(fourths, Add{});
        scale_tiles(first_tile, pulse.tiles * 5 * length, sqrt(squares / fourths), gains + row);
    }
}
