// Noise, carrier, bandwidth and power from a pulse's periodogram. The twin of spectrum.py.

__shared__ float band_totals[NOISE_BANDS];

__device__ inline float spectral_noise(const float* power, int bins, int count) {
    int size = bins / NOISE_BANDS;
    for (int band = warp(); band < NOISE_BANDS; band += WARPS) {
        float total = 0;
        for (int k = lane(); k < size; k += LANES) total += power[band * size + k];
        total = fold_to_first_lane(total, Add{});
        if (lane() == 0) band_totals[band] = total;
    }
    __syncthreads();
    float own = band_totals[lane() % NOISE_BANDS];
    int rank = 0;
    for (int other = 0; other < NOISE_BANDS; other++)
        rank += band_totals[other] < own || (band_totals[other] == own && other < lane());
    float quiet = warp_reduce(lane() < NOISE_BANDS && rank < NOISE_BANDS / 2 ? own : 0.f, Add{});
    return quiet / (size * NOISE_BANDS / 2) / fmaxf(0.5f, 1 - 0.75f * sqrtf(float(NOISE_BANDS) / count));
}

// Running totals over `span` bins, read as if they went round twice.
struct Totals {
    const float* running;
    int span;
    __device__ float operator[](int k) const { return k <= span ? running[k] : running[span] + running[k - span]; }
};

// Each warp tries every fourth width. The result's `order` is the width, and `other` the lowest bin.
__device__ inline Best likeliest_window(Totals totals, bool circular, float background, float independent) {
    int span = totals.span, turn = 0;
    Best best{0, 0, 0};
    for (int width = 3; width <= (circular ? span * 3 / 5 : span); width += max(1, width / 4)) {
        if (turn++ % WARPS != warp()) continue;
        int step = max(1, width / 8);
        Best highest{0, 0, 0};
        for (int k = lane() * step; k < (circular ? span : span - width + 1); k += LANES * step)
            highest = Better{}(highest, {totals[k + width] - totals[k], k, 0});
        highest = fold_to_first_lane(highest, Better{});
        float excess = highest.merit / (width * background), cycles = independent * width;
        float nats = cycles * (excess - log1pf(excess)) + WIDTH_PRIOR * logf(fminf(cycles, USUAL_CYCLES));
        if (lane() == 0) best = Better{}(best, {nats, width, highest.order});
    }
    best = block_reduce(best, Better{});
    return best.order ? best : Best{0, span, 0};
}

struct Description {
    double carrier;
    float bandwidth, power;
};

__device__ inline double wrapped(double cycles) { return cycles - floor(cycles + 0.5); }

// `running` has room for one more than `size` values.
__device__ inline Description
describe(const float* power, int size, int count, float noise, double centre, double width, float* running) {
    int span = min(size, max(8, int(width * size)));
    int origin = (int(floor(centre * size - span / 2.0 + 0.5)) % size + size) % size;
    auto excess = [&](int k) { return power[origin + k < size ? origin + k : origin + k - size] - noise; };
    Span share = own_share(span);
    float total = 0;
    for (int k = share.start; k < share.end; k++) total += excess(k);
    total = block_scan(0.f, total, Add{});
    for (int k = share.start; k < share.end; k++) running[k + 1] = total += excess(k);
    if (threadIdx.x == 0) running[0] = 0;
    __syncthreads();
    Totals totals{running, span};
    // Divided before it is squared, since the square of a large power overflows.
    float whole = running[span], spread = fabsf(whole) + span * noise, typical = 0;
    for (int k = threadIdx.x; k < span; k += THREADS) typical += excess(k) * (excess(k) / spread);
    typical = block_reduce(typical, Add{});

    Best window = likeliest_window(totals, span == size, noise + typical / DYNAMIC_RANGE, float(count) / size);
    int bins = window.order, skirt = min(bins / 6 + 1, (span - bins) / 2);
    int low = window.other - skirt, high = window.other + bins + skirt;
    if (span < size) low = max(low, 0), high = min(high, span);
    else if (low < 0) low += span, high += span;
    high = min(high, 2 * span);
    float inside = totals[high] - totals[low], least = noise / count;
    if (inside <= 0) return {wrapped(centre), float(span) / size, least};

    float3 sums{0, 0, 0};
    float middle = (high - low) / 2.f;
    for (int k = low + threadIdx.x; k < high; k += THREADS) {
        sums.x += excess(k < span ? k : k - span) / inside * (k - low - middle);
        sums.y += totals[k + 1] - totals[low] < 0.05f * inside;
        sums.z += totals[high] - totals[k] < 0.05f * inside;
    }
    sums = block_reduce(sums, Add{});
    double carrier = (origin + low + double(middle) + fminf(fmaxf(sums.x, -middle), middle)) / size;
    float others = span - (high - low), doubt = noise * (3 * sqrtf(others * size / count) + 0.1f * others);
    float level = (whole - inside > doubt ? whole : inside) / size;
    return {wrapped(carrier), fmaxf(high - low - sums.y - sums.z, 1) / size, fmaxf(level, least)};
}
