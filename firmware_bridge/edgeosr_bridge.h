/* Pulse frames out to an edgeosr daemon, and its reports back. PROTOCOL.md has the layout.
 *
 * C99, with no allocation and no C library. It needs IEEE 754 floats and a 64-bit double, in either byte order.
 * An encoder or a decoder belongs to one thread or one interrupt at a time.
 */
#ifndef EDGEOSR_BRIDGE_H
#define EDGEOSR_BRIDGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EOSR_NO_TIME INT64_MIN
#define EOSR_MAX_FRAME 65000u
#define EOSR_MAX_PULSE_SAMPLES 2097152u
#define EOSR_MAX_STAGGER 32u

/* c is I and Q in turn, and r is real. Samples are in this machine's byte order. */
typedef enum { EOSR_CI16, EOSR_CF32, EOSR_CI8, EOSR_CU8, EOSR_RI16, EOSR_RF32, EOSR_RI8, EOSR_RU8 } eosr_format;

typedef struct {
    uint64_t sample;     /* The counter of the leading edge. Intervals are measured by it. */
    int64_t time_ns;     /* Its time since 1970, or EOSR_NO_TIME. */
    double rate_hz;      /* Samples a second. */
    double frequency_hz; /* The centre of the sampled band. */
    eosr_format format;
    bool exact;          /* If false, the daemon looks for the edges near those given. */
    uint32_t lead;       /* Samples of noise before the pulse. */
    uint32_t length;     /* Samples in the pulse. */
    uint32_t total;      /* Those two, and the noise after. */
    float noise;         /* Power per sample, with full scale at 1; or 0 to have it measured. */
    const void *samples; /* All `total` of them. */
} eosr_pulse;

/* It is given at most 256 bytes at a time, and must send or copy them before it returns. */
typedef void (*eosr_write)(void *context, const uint8_t *bytes, size_t count);

typedef struct {
    eosr_write write;
    void *context;
    uint32_t frame_bytes, sequence, crc;
    uint16_t held;
    bool after_full_block;
    uint8_t block[256];
} eosr_encoder;

/* A longer pulse takes several frames of up to `frame_bytes`. Returns false unless that is 76 to EOSR_MAX_FRAME. */
bool eosr_encoder_init(eosr_encoder *encoder, eosr_write write, void *context, uint32_t frame_bytes);

/* Returns false, having written nothing, for a pulse that the daemon would refuse. */
bool eosr_send_pulse(eosr_encoder *encoder, const eosr_pulse *pulse);

enum { EOSR_CLIPPED = 1, EOSR_TRUNCATED = 2, EOSR_OVERLAPPED = 4, EOSR_OUT_OF_RANGE = 8 };
typedef enum { EOSR_NO_REASON, EOSR_REJECTED, EOSR_OUTSIDE_BAND, EOSR_OUTSIDE_WIDTHS } eosr_reason;
typedef enum { EOSR_CONSTANT, EOSR_JITTERED, EOSR_STAGGERED, EOSR_IRREGULAR } eosr_pattern;

/* Texts are UTF-8 and end in a zero. They lie in the decoder's buffer, and last until it is next given a byte. */
typedef struct {
    uint32_t boot;
    uint64_t seq, sample;
    uint32_t samples;
    int64_t time_ns;
    double frequency_hz;
    float width_s, bandwidth_hz, snr_db, power_dbfs, score, p_value;
    bool known; /* Then `nearest` is its class. */
    uint8_t flags;
    uint32_t thresholds;
    uint32_t emitter; /* 0 for none yet. */
    eosr_reason reason;
    const char *sensor, *bundle, *nearest;
} eosr_pulse_report;

typedef struct {
    uint32_t boot;
    uint64_t seq;
    int64_t time_ns;
    uint32_t id;
    uint64_t count;
    double frequency_hz, interval_s;
    float width_s, bandwidth_hz, snr_db, power_dbfs, jitter, p_value;
    bool known;
    eosr_pattern pattern;
    eosr_reason reason;
    uint8_t stagger_count;
    uint32_t thresholds;
    float stagger_s[EOSR_MAX_STAGGER];
    const char *sensor, *name, *nearest; /* `name` is empty if it has none. */
} eosr_emitter_report;

typedef enum { EOSR_NOTHING, EOSR_PULSE_REPORT, EOSR_EMITTER_REPORT, EOSR_JSON_RECORD } eosr_record_kind;

typedef union {
    eosr_pulse_report pulse;
    eosr_emitter_report emitter;
    const char *json; /* A heartbeat or an event. */
} eosr_record;

typedef struct {
    uint8_t *buffer;
    size_t size, held;
    uint8_t block_left;
    bool zero_due, begun, overflowed;
    uint32_t damaged;  /* Frames that were cut short, altered or malformed, and stretches of noise. */
    uint32_t too_long; /* Those that did not fit the buffer. */
    uint32_t others;   /* Whole frames that were no report, such as the answers to commands. */
} eosr_decoder;

/* 512 bytes hold any pulse or emitter with names of up to 64 bytes, and 2,048 any usual heartbeat or event. */
void eosr_decoder_init(eosr_decoder *decoder, uint8_t *buffer, size_t size);

/* Give it each byte from the line. Unless it returns EOSR_NOTHING, that member of `record` has been filled. */
eosr_record_kind eosr_decode(eosr_decoder *decoder, uint8_t byte, eosr_record *record);

#ifdef __cplusplus
}
#endif
#endif
