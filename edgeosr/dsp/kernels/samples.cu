// Complex arithmetic, and unpacking samples from their wire type. The twin of ring.py.

__device__ inline float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
__device__ inline float2 operator-(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }
__device__ inline float2 operator*(float2 a, float b) { return {a.x * b, a.y * b}; }
__device__ inline float2 operator*(float2 a, float2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }
__device__ inline float2 conjugate(float2 a) { return {a.x, -a.y}; }
__device__ inline float power_of(float2 a) { return a.x * a.x + a.y * a.y; }

__device__ inline float2 phasor(float cycles) {
    float2 result;
    sincospif(2 * cycles, &result.y, &result.x);
    return result;
}

// Sample 0 is, or was, at byte `origin` of a ring whose size is `mask` + 1.
struct Samples {
    const unsigned char* ring;
    long long mask, origin;
    int kind;
    float offset, scale;
};

// Invalid values become 0, and are added to `invalid`.
__device__ inline float2 unpack(const Samples& samples, long long index, float& invalid) {
    int bytes = samples.kind == INT16 ? 4 : samples.kind == FLOAT32 ? 8 : 2;
    const unsigned char* at = samples.ring + ((samples.origin + index * bytes) & samples.mask);
    if (samples.kind == INT16) {
        short2 words = *reinterpret_cast<const short2*>(at);
        return float2{float(words.x), float(words.y)} * samples.scale;
    }
    if (samples.kind == FLOAT32) {
        float2 value = (*reinterpret_cast<const float2*>(at) - float2{samples.offset, samples.offset}) * samples.scale;
        bool real_valid = fabsf(value.x) < LARGEST_VALUE, imag_valid = fabsf(value.y) < LARGEST_VALUE;
        invalid += !real_valid + !imag_valid;
        return {real_valid ? value.x : 0.f, imag_valid ? value.y : 0.f};
    }
    uchar2 octets = *reinterpret_cast<const uchar2*>(at);
    int flip = samples.kind == INT8 ? 128 : 0;
    return float2{float((octets.x ^ flip) - 128), float((octets.y ^ flip) - 128)} * samples.scale;
}

__device__ inline float2 unpack(const Samples& samples, long long index) {
    float ignored = 0;
    return unpack(samples, index, ignored);
}
