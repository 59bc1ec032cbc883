// Finding a pulse's edges to the sample, from its envelope. The twin of edges.py.

// Every warp works this out for itself, which costs less than a barrier.
__device__ inline float block_power(const Samples& samples, long long start) {
    float total = 0;
    for (int i = lane(); i < ROUGHNESS; i += LANES) total += power_of(unpack(samples, start + i));
    return warp_reduce(total, Add{});
}

__device__ inline void search_bounds(const Samples& samples, const Cut& cut, long long& first, long long& last) {
    long long start = cut.start, end = cut.start + cut.count;
    first = max(start - cut.slack, cut.first), last = min(end + cut.slack, cut.last);
    if (cut.slack <= ROUGHNESS) return;
    float loud = 2 * (block_power(samples, start) + block_power(samples, end - ROUGHNESS));
    for (long long at = start - 2 * ROUGHNESS; at > first - ROUGHNESS; at -= ROUGHNESS)
        if (block_power(samples, max(at, first)) > loud) {
            first = at + ROUGHNESS;
            break;
        }
    for (long long at = end + ROUGHNESS; at < last; at += ROUGHNESS)
        if (block_power(samples, min(at, last - ROUGHNESS)) > loud) {
            last = at;
            break;
        }
}

// What a stretch does to a total that starts again whenever it falls to zero: `total` since `begin` is what
// it leaves if it is entered with nothing, and `sum` is what it adds to a total that never falls.
struct Run {
    float sum, total;
    int begin;

    __device__ void add(float value, int index) {
        sum += value, total += value;
        if (total <= 0) total = 0, begin = index + 1;
    }
};

// Call `visit` with the run that ends at each index. Threads learn from a scan what run enters their share.
template <class Value, class Visit> __device__ void each_run(int count, Value value, Visit visit) {
    Span share = own_share(count);
    Run run{0, 0, share.start};
    for (int i = share.start; i < share.end; i++) run.add(value(i), i);
    run = block_scan(Run{0, 0, 0}, run, [](Run early, Run late) {
        bool goes_on = early.total > 0 && early.total + late.sum > late.total;
        return Run{early.sum + late.sum, goes_on ? early.total + late.sum : late.total, goes_on ? early.begin : late.begin};
    });
    for (int i = share.start; i < share.end; i++) {
        run.add(value(i), i);
        if (run.total > 0) visit(run, i);
    }
}

__device__ inline Span heaviest_run(const float* envelope, int count, float threshold) {
    Best best{0, 0, 0};
    each_run(
        count, [&](int i) { return envelope[i] - threshold; },
        [&](Run run, int i) { best = Better{}(best, {run.total, i + 1, run.begin}); });
    best = block_reduce(best, Better{});
    return {best.other, best.order};
}

// How many samples from `origin` the first mark begins.
__device__ inline int first_mark(const float* origin, int count, int direction, float threshold, float needed) {
    Best first{0, LARGEST_INT, 0};
    each_run(
        count, [&](int i) { return origin[direction * i] - threshold; },
        [&](Run run, int i) { first = run.total > needed ? Better{}(first, {0, i, run.begin}) : first; });
    return block_reduce(first, Better{}).other;
}

__device__ inline float mean_above(const float* envelope, int count, Span span, float least) {
    float2 sums{0, 0};
    for (int i = max(span.start, 0) + threadIdx.x; i < min(span.end, count); i += THREADS)
        if (envelope[i] >= least) sums = sums + float2{envelope[i], 1};
    sums = block_reduce(sums, Add{});
    return sums.x / fmaxf(sums.y, 1);
}

__device__ inline Span find_edges(const float* envelope, int count, Span rough, float noise, bool keyed) {
    float quiet = sqrtf(noise * 3.14159265f) / 2, level = mean_above(envelope, count, rough, 0);
    if (keyed) {
        for (int pass = 0; pass < 3; pass++) level = mean_above(envelope, count, rough, (level + quiet) / 2);
        float threshold = (level + quiet) / 2, needed = SHORTEST_MARK * (level - quiet) / 2;
        int first = first_mark(envelope, count, 1, threshold, needed);
        int last = count - first_mark(envelope + count - 1, count, -1, threshold, needed);
        return last > first ? Span{first, last} : rough;
    }
    float loud = 2 * level + 2.5f * quiet;
    Span clear{0, count};
    for (int i = threadIdx.x; i < count; i += THREADS) {
        if (envelope[i] >= loud && i < rough.start) clear.start = i + 1;
        if (envelope[i] >= loud && i >= rough.end) clear.end = min(clear.end, i);
    }
    clear = block_reduce(clear, [](Span a, Span b) { return Span{max(a.start, b.start), min(a.end, b.end)}; });
    int before = rough.start - clear.start, after = clear.end - rough.end;
    int low = clear.start > 0 && before > ROUGHNESS ? clear.start + before / 2 : 0;
    int high = clear.end < count && after > ROUGHNESS ? clear.end - after / 2 : count;
    for (int pass = 0; pass < 3; pass++) {
        Span run = heaviest_run(envelope + low, high - low, (level + quiet) / 2);
        if (run.end - run.start < 4) break;
        rough = {low + run.start, low + run.end};
        level = mean_above(envelope, count, rough, 0);
    }
    return rough;
}

// Of the values and of their squares, in units of `unit`, since the squares of large ones would overflow.
__device__ inline float2 sums_of(const float* envelope, int count, Span span, float unit) {
    float2 sums{0, 0};
    for (int i = max(span.start, 0) + threadIdx.x; i < min(span.end, count); i += THREADS)
        sums = sums + float2{1, envelope[i] / unit} * (envelope[i] / unit);
    return block_reduce(sums, Add{});
}

__device__ inline Span at_usual_width(const float* envelope, int count, Span found, int usual, float noise, float band) {
    if (usual <= 0 || usual > count) return found;
    Span share = own_share(count - usual);
    float change = 0;
    for (int i = share.start; i < share.end; i++) change += envelope[i + usual] - envelope[i];
    change = block_scan(0.f, change, Add{});
    Best best{0, 0, 0};
    for (int i = share.start; i < share.end; i++) best = Better{}(best, {change += envelope[i + usual] - envelope[i], i + 1, 0});
    best = block_reduce(best, Better{});
    int width = found.end - found.start;
    float quiet = sqrtf(noise * 3.14159265f) / 2, free = sums_of(envelope, count, found, 1).x, level = free / width;
    float lost = free - sums_of(envelope, count, {0, usual}, 1).x - best.merit - (width - usual) * (level + quiet) / 2;
    bool plain = (lost - level) / (noise / 2) * (level - quiet) * band >= PLAINLY;
    return plain ? found : Span{best.order, best.order + usual};
}

__device__ inline bool spills(const float* envelope, int count, Span bounds, Span edges, float noise, float band) {
    float unit = fmaxf(mean_above(envelope, count, edges, 0), 1e-18f);
    noise = noise / unit / unit;
    int outside = max(edges.start - max(bounds.start, 0), 0) + max(min(bounds.end, count) - edges.end, 0);
    float spilt = sums_of(envelope, count, {bounds.start, edges.start}, unit).y;
    spilt += sums_of(envelope, count, {edges.end, bounds.end}, unit).y - outside * noise;
    return spilt > SPILT_SHARE * sums_of(envelope, count, edges, unit).y + 5 * noise * sqrtf(outside / band);
}

__device__ inline Span tighten(const float* envelope, int count, Span given, float noise) {
    float level = mean_above(envelope, count, given, 0), quiet = sqrtf(noise * 3.14159265f) / 2;
    if (!(level > 2 * quiet)) return given;
    Span run = heaviest_run(envelope, count, (level + quiet) / 2);
    if (run.start == given.start && run.end == given.end) return given;
    int width = given.end - given.start;
    float gained = sums_of(envelope, count, run, level).x - width - (run.end - run.start - width) * (1 + quiet / level) / 2;
    float variance = fmaxf(sums_of(envelope, count, given, level).y / width - 1, 1e-3f);
    return gained * (1 - quiet / level) < PLAINLY * variance || spills(envelope, count, given, run, noise, 1) ? given : run;
}
