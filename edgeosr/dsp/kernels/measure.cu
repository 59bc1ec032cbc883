// Edges, noise, carrier, bandwidth and power: a block takes each cut from samples to measurement.
// The twin of measure.py.

struct Margins {
    float noise;  // NaN if there are too few samples.
    float2 dc;
};

__device__ inline Margins read_margins(const Samples& samples, const Cut& cut) {
    long long before = cut.start - cut.slack, after = cut.start + cut.count + cut.slack;
    Margins found{nanf(""), {0, 0}};
    int used = 0;
    for (int side = 0; side < 2; side++) {
        long long start = side ? after : max(before - MARGIN, cut.first);
        int count = (side ? min(after + MARGIN, cut.last) : before) - start;
        if (count < SHORTEST_MARGIN) continue;
        // Sums are taken about the first sample, so that a large offset costs a float no precision.
        float2 near = unpack(samples, start);
        float3 sums{0, 0, 0};
        for (int i = threadIdx.x; i < count; i += THREADS) {
            float2 value = unpack(samples, start + i) - near;
            sums = Add{}(sums, float3{value.x, value.y, power_of(value)});
        }
        sums = block_reduce(sums, Add{});
        float2 mean{sums.x / count, sums.y / count};
        float variance = fmaxf(sums.z / count - power_of(mean), 0);
        mean = mean + near;
        if (used == 0 || 1.5f * variance < found.noise) {
            found = {variance, mean}, used = count;
        } else if (variance < 1.5f * found.noise) {
            float share = float(count) / (used + count);
            found = {found.noise + share * (variance - found.noise), found.dc + (mean - found.dc) * share};
            used += count;
        }
    }
    if (!(power_of(found.dc) * used > 6 * found.noise)) found.dc = {0, 0};
    return found;
}

// The weight of one of the 2 * count values, I and Q counted apart.
__device__ inline float fade(int value, int count, int taper) {
    int from_end = min(value, 2 * count - 1 - value);
    if (from_end >= min(2 * taper, count)) return 1;
    float rise = phasor((from_end / 2 + 0.5f) / (4 * taper)).y;
    return rise * rise;
}

__device__ inline bool is_clipped(const float2* values, int count, float peak, float step, float noise) {
    float limit = step < 1 ? fminf(1 - 1.5f * step, 0.999f) : 0.99999f;
    bool full_scale = limit <= peak && peak <= 1.00001f;
    if (!full_scale) limit = peak * (1 - 1e-6f);
    auto reached = [&](float value) { return float2{float(fabsf(value) >= limit), float(fabsf(value) >= 0.7f * peak)}; };
    float2 found{0, 0};
    for (int i = threadIdx.x; i < count; i += THREADS) found = found + reached(values[i].x) + reached(values[i].y);
    found = block_reduce(found, Add{});
    if (full_scale) return found.x > CLIPPED_SHARE * 2 * count;
    bool pinned = found.x > fmaxf(fmaxf(PINNED_SHARE * 2 * count, found.y / 2), SHORTEST_MARGIN);
    return pinned && 1e-9f < noise / peak / peak && noise / peak / peak < 0.08f;
}

// Returns the flags.
__device__ inline int tighten_given(const Samples& samples, const Cut& cut, Margins margins, float* envelope, long long& start, int& count) {
    long long leeway = min(cut.count / LEEWAY, (long long)MARGIN);
    int before = min(leeway, start - cut.first), after = min(leeway, cut.last - start - count), all = before + count + after;
    __syncthreads();  // The buffer may still be being read.
    for (int i = threadIdx.x; i < all; i += THREADS) envelope[i] = sqrtf(power_of(unpack(samples, start - before + i) - margins.dc));
    __syncthreads();
    Span edges = tighten(envelope, all, {before, before + count}, margins.noise > 0 ? margins.noise : 0);
    if ((edges.start == 0 && before >= TAPER) || (edges.end == all && after >= TAPER)) return TRUNCATED;
    start += edges.start - before, count = edges.end - edges.start;
    return 0;
}

// Leave the zero-padded spectrum in `work.values` and the periodogram in `work.spare`. Returns the flags.
__device__ inline int take_spectrum(const Samples& samples, long long start, int count, float2 dc, float noise, int taper,
                                    Buffers& work) {
    float invalid = 0, peak = 0;
    __syncthreads();  // The buffers may still be being read.
    for (int i = threadIdx.x; i < work.size; i += THREADS) {
        float2 value{0, 0};
        if (i < count) {
            work.spare[i] = value = unpack(samples, start + i, invalid);
            peak = fmaxf(peak, fmaxf(fabsf(value.x), fabsf(value.y)));
            value = {(value.x - dc.x) * fade(2 * i, count, taper), (value.y - dc.y) * fade(2 * i + 1, count, taper)};
        }
        work.values[i] = value;
    }
    float2 found = block_reduce(float2{invalid, peak}, [](float2 a, float2 b) { return float2{a.x + b.x, fmaxf(a.y, b.y)}; });
    int flags = (found.x ? TRUNCATED : 0) | (is_clipped(work.spare, count, found.y, samples.scale, noise) ? CLIPPED : 0);
    transform(work);
    float* power = reinterpret_cast<float*>(work.spare);
    for (int k = threadIdx.x; k < work.size; k += THREADS) power[k] = power_of(work.values[k]) / count;
    __syncthreads();
    return flags;
}

__device__ inline float noise_of(const Cut& cut, float noise, const Buffers& work, int count) {
    if (isnan(cut.noise)) {
        float bound = spectral_noise(reinterpret_cast<float*>(work.spare), work.size, count);
        if (!(noise < 1.5f * bound) || (count > 2 * MARGIN && bound < 1.12f * noise && 1.12f * noise < 1.25f * bound)) noise = bound;
    }
    return fmaxf(noise, SILENCE);
}

// From a spectrum to the envelope of what lies in the cut's band. The inverse is a transform of the conjugate.
__device__ inline const float* band_envelope(const Cut& cut, int count, Buffers& work) {
    int size = work.size, first_zero = (int((cut.band_centre + cut.band_width / 2) * size + 1) % size + size) % size;
    int zeros = int((1 - cut.band_width) * size);
    for (int k = threadIdx.x; k < size; k += THREADS) {
        bool outside = (k < first_zero ? k + size : k) - first_zero < zeros;
        work.values[k] = conjugate(work.values[k]) * (outside ? 0.f : 1.f / size);
    }
    __syncthreads();
    transform(work);
    float* envelope = reinterpret_cast<float*>(work.spare);
    for (int i = threadIdx.x; i < count; i += THREADS) envelope[i] = sqrtf(power_of(work.values[i]));
    __syncthreads();
    return envelope;
}

extern "C" __global__ void __launch_bounds__(THREADS)
measure(Samples samples, const Cut* cuts, long long rows, long long keyed, float2* scratch, long long scratch_points,
        Measurement* measurements) {
    auto buffers_for = [&](int count) {
        int size = transform_size(count);
        float2* room = room_for(2 * size, scratch, scratch_points);
        return Buffers{room, room + size, size};
    };
    for (long long row = blockIdx.x; row < rows; row += gridDim.x) {
        const Cut cut = cuts[row];
        Margins margins = read_margins(samples, cut);
        long long start, end;
        search_bounds(samples, cut, start, end);
        int count = end - start;
        long long flags = cut.flags;
        float around = isnan(cut.noise) ? margins.noise : float(cut.noise);
        if (cut.slack) {
            Buffers work = buffers_for(count);
            flags |= take_spectrum(samples, start, count, margins.dc, around, TAPER, work) & TRUNCATED;
            float noise = noise_of(cut, around, work, count) * float(cut.band_width);
            Span rough{int(cut.start - start), int(cut.start - start + cut.count)};
            const float* envelope = band_envelope(cut, count, work);
            Span edges = find_edges(envelope, count, rough, noise, keyed);
            if (!keyed) {
                edges = at_usual_width(envelope, count, edges, cut.usual_count, noise, cut.band_width);
                if (spills(envelope, count, rough, edges, noise, cut.band_width)) flags |= OVERLAPPED;
            }
            start += edges.start, count = edges.end - edges.start;
        } else if (!keyed && !cut.flags) {
            flags |= tighten_given(samples, cut, margins, reinterpret_cast<float*>(buffers_for(count).values), start, count);
        }
        Buffers work = buffers_for(count);
        flags |= take_spectrum(samples, start, count, margins.dc, around, cut.clear_width < 1 ? TAPER : 0, work);
        float noise = noise_of(cut, around, work, count);
        Description found = describe(reinterpret_cast<float*>(work.spare), work.size, count, noise, cut.band_centre,
                                     cut.band_width, reinterpret_cast<float*>(work.values));
        if (cut.slack && min(start - cut.first, cut.last - start - count) < TAPER) flags |= TRUNCATED;
        if (threadIdx.x == 0) {
            Measurement result;
            result.start = start, result.count = count, result.flags = flags;
            result.carrier = found.carrier, result.bandwidth = found.bandwidth, result.power = found.power;
            result.noise = noise, result.in_margins = margins.noise, result.dc = {margins.dc.x, margins.dc.y};
            measurements[row] = result;
        }
    }
}
