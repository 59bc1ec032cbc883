// Time-frequency images from points at baseband, a block to each row of each image. The twin of stft.py.

extern "C" __global__ void __launch_bounds__(THREADS)
stft(const float* points, const float2* basis, float* images, int length, int window, int size, int channels) {
    long long tile = blockIdx.x / size;
    int row = blockIdx.x % size;
    const float* in_phase = points + tile * 2 * length;
    for (int column = threadIdx.x; column < size; column += THREADS) {
        int start = (2 * column + 1) * length / (2 * size) - window / 2;
        float2 total{0, 0};
        for (int tap = max(0, -start); tap < min(window, length - start); tap++)
            total = total + float2{in_phase[start + tap], in_phase[length + start + tap]} * basis[row * window + tap];
        float* pixel = images + (tile * channels * size + row) * size + column;
        if (channels == 1) pixel[0] = sqrtf(power_of(total));
        else pixel[0] = total.x, pixel[size * size] = total.y, pixel[2 * size * size] = (total.x + total.y) / 2;
    }
}
