#include "edgeosr_bridge.h"

typedef char needs_32_bit_floats_and_64_bit_doubles[sizeof(float) == 4 && sizeof(double) == 8 ? 1 : -1];
typedef union { float value; uint32_t bits; } float_bits;
typedef union { double value; uint64_t bits; } double_bits;

enum { VERSION = 1, PULSE = 2, REPORT = 3, RECORD = 4, EMITTER = 7 };
enum { HEADER_BYTES = 8, CRC_BYTES = 4, PULSE_FIELD_BYTES = 56, WIDEST_SAMPLE_BYTES = 8, FULL_BLOCK = 255 };
#define LATEST ((int64_t)1 << 62)

/* Half a byte at a time, which is quick enough for any UART and takes 64 bytes of flash. */
static uint32_t crc_step(uint32_t crc, uint8_t byte)
{
    static const uint32_t table[16] = {
        0x00000000, 0x1db71064, 0x3b6e20c8, 0x26d930ac, 0x76dc4190, 0x6b6b51f4, 0x4db26158, 0x5005713c,
        0xedb88320, 0xf00f9344, 0xd6d6a3e8, 0xcb61b38c, 0x9b64c2b0, 0x86d3d2d4, 0xa00ae278, 0xbdbdf21c,
    };
    crc ^= byte;
    crc = crc >> 4 ^ table[crc & 15];
    return crc >> 4 ^ table[crc & 15];
}

/* Encoding. A COBS block is held until its length is known; its first byte is kept for that. */

static void end_block(eosr_encoder *encoder)
{
    encoder->block[0] = (uint8_t)encoder->held;
    encoder->write(encoder->context, encoder->block, encoder->held);
    encoder->after_full_block = encoder->held == FULL_BLOCK;
    encoder->held = 1;
}

static void put(eosr_encoder *encoder, uint64_t value, unsigned bytes)
{
    for (; bytes; bytes--, value >>= 8) {
        uint8_t byte = (uint8_t)value;
        encoder->crc = crc_step(encoder->crc, byte);
        if (byte)
            encoder->block[encoder->held++] = byte;
        if (!byte || encoder->held == FULL_BLOCK)
            end_block(encoder);
    }
}

static void put_double(eosr_encoder *encoder, double value)
{
    double_bits both;
    both.value = value;
    put(encoder, both.bits, 8);
}

static void put_float(eosr_encoder *encoder, float value)
{
    float_bits both;
    both.value = value;
    put(encoder, both.bits, 4);
}

static void put_delimiter(eosr_encoder *encoder)
{
    static const uint8_t zero = 0;
    encoder->write(encoder->context, &zero, 1);
}

static void begin_frame(eosr_encoder *encoder, uint8_t kind)
{
    put_delimiter(encoder);
    encoder->crc = UINT32_MAX;
    put(encoder, 'E' | 'O' << 8, 2);
    put(encoder, VERSION, 1);
    put(encoder, kind, 1);
    put(encoder, encoder->sequence++, 4);
}

static void end_frame(eosr_encoder *encoder)
{
    put(encoder, ~encoder->crc, CRC_BYTES);
    if (encoder->held > 1 || !encoder->after_full_block)
        end_block(encoder);
    put_delimiter(encoder);
}

static unsigned value_bytes(eosr_format format)
{
    return format == EOSR_CI16 || format == EOSR_RI16 ? 2 : format == EOSR_CF32 || format == EOSR_RF32 ? 4 : 1;
}

static void put_values(eosr_encoder *encoder, const eosr_pulse *pulse, uint32_t first, uint32_t end)
{
    unsigned bytes = value_bytes(pulse->format);
    for (uint32_t index = first; index < end; index++) {
        if (bytes == 4)
            put_float(encoder, ((const float *)pulse->samples)[index]);
        else if (bytes == 2)
            put(encoder, ((const uint16_t *)pulse->samples)[index], 2);
        else
            put(encoder, ((const uint8_t *)pulse->samples)[index], 1);
    }
}

static bool is_possible(const eosr_pulse *pulse)
{
    bool placed = pulse->sample < (uint64_t)LATEST &&
                  (pulse->time_ns == EOSR_NO_TIME || (pulse->time_ns >= -LATEST && pulse->time_ns <= LATEST));
    bool tuned = pulse->rate_hz >= 1 && pulse->rate_hz <= 1e12 && pulse->frequency_hz > -1e300 &&
                 pulse->frequency_hz < 1e300;
    bool sized = pulse->length && pulse->total <= EOSR_MAX_PULSE_SAMPLES && pulse->length <= pulse->total &&
                 pulse->lead <= pulse->total - pulse->length;
    return placed && tuned && sized && pulse->samples && (unsigned)pulse->format <= EOSR_RU8;
}

bool eosr_encoder_init(eosr_encoder *encoder, eosr_write write, void *context, uint32_t frame_bytes)
{
    encoder->write = write;
    encoder->context = context;
    encoder->sequence = 0;
    encoder->held = 1;
    encoder->after_full_block = false;
    encoder->frame_bytes = frame_bytes;
    if (frame_bytes < HEADER_BYTES + PULSE_FIELD_BYTES + WIDEST_SAMPLE_BYTES + CRC_BYTES || frame_bytes > EOSR_MAX_FRAME)
        encoder->frame_bytes = 0;
    return encoder->frame_bytes;
}

bool eosr_send_pulse(eosr_encoder *encoder, const eosr_pulse *pulse)
{
    if (!encoder->frame_bytes || !is_possible(pulse))
        return false;
    uint32_t values = pulse->format <= EOSR_CU8 ? 2 : 1;
    uint32_t room = encoder->frame_bytes - HEADER_BYTES - PULSE_FIELD_BYTES - CRC_BYTES;
    uint32_t step = room / (values * value_bytes(pulse->format));
    for (uint32_t first = 0; first < pulse->total; first += step) {
        begin_frame(encoder, PULSE);
        put(encoder, pulse->sample, 8);
        put(encoder, (uint64_t)pulse->time_ns, 8);
        put_double(encoder, pulse->rate_hz);
        put_double(encoder, pulse->frequency_hz);
        put(encoder, (uint64_t)pulse->format, 1);
        put(encoder, pulse->exact, 3);
        put(encoder, pulse->lead, 4);
        put(encoder, pulse->length, 4);
        put(encoder, pulse->total, 4);
        put(encoder, first, 4);
        put_float(encoder, pulse->noise);
        put_values(encoder, pulse, first * values, (pulse->total - first < step ? pulse->total : first + step) * values);
        end_frame(encoder);
    }
    return true;
}

/* Decoding. A reader that is asked for more than it has gives zeros, and remembers that it failed. */

typedef struct {
    const uint8_t *next, *end;
    bool failed;
} reader;

static uint64_t take(reader *from, unsigned bytes)
{
    uint64_t value = 0;
    if ((size_t)(from->end - from->next) < bytes) {
        from->failed = true;
        return 0;
    }
    for (unsigned index = bytes; index--;)
        value = value << 8 | from->next[index];
    from->next += bytes;
    return value;
}

static uint8_t take_up_to(reader *from, uint8_t most)
{
    uint8_t value = (uint8_t)take(from, 1);
    from->failed |= value > most;
    return value > most ? 0 : value;
}

static int64_t take_time(reader *from)
{
    uint64_t bits = take(from, 8);
    return bits > INT64_MAX ? -(int64_t)~bits - 1 : (int64_t)bits;
}

static float take_float(reader *from)
{
    float_bits both;
    both.bits = (uint32_t)take(from, 4);
    return both.value;
}

static double take_double(reader *from)
{
    double_bits both;
    both.bits = take(from, 8);
    return both.value;
}

/* Any but the last, which runs to the payload's end. */
static const char *take_text(reader *from)
{
    const char *text = (const char *)from->next;
    while (take(from, 1))
        continue;
    return text;
}

static void read_pulse_report(reader *from, eosr_pulse_report *report)
{
    report->boot = (uint32_t)take(from, 4);
    report->seq = take(from, 8);
    report->sample = take(from, 8);
    report->samples = (uint32_t)take(from, 4);
    report->time_ns = take_time(from);
    report->frequency_hz = take_double(from);
    report->width_s = take_float(from);
    report->bandwidth_hz = take_float(from);
    report->snr_db = take_float(from);
    report->power_dbfs = take_float(from);
    report->score = take_float(from);
    report->p_value = take_float(from);
    report->known = take(from, 1);
    report->flags = take_up_to(from, 15);
    report->thresholds = (uint32_t)take(from, 4);
    report->emitter = (uint32_t)take(from, 4);
    report->reason = (eosr_reason)take_up_to(from, EOSR_OUTSIDE_WIDTHS);
    report->sensor = take_text(from);
    report->bundle = take_text(from);
    report->nearest = (const char *)from->next;
}

static void read_emitter_report(reader *from, eosr_emitter_report *report)
{
    report->boot = (uint32_t)take(from, 4);
    report->seq = take(from, 8);
    report->time_ns = take_time(from);
    report->id = (uint32_t)take(from, 4);
    report->count = take(from, 8);
    report->frequency_hz = take_double(from);
    report->interval_s = take_double(from);
    report->width_s = take_float(from);
    report->bandwidth_hz = take_float(from);
    report->snr_db = take_float(from);
    report->power_dbfs = take_float(from);
    report->jitter = take_float(from);
    report->p_value = take_float(from);
    report->known = take(from, 1);
    report->pattern = (eosr_pattern)take_up_to(from, EOSR_IRREGULAR);
    report->reason = (eosr_reason)take_up_to(from, EOSR_OUTSIDE_WIDTHS);
    report->stagger_count = take_up_to(from, EOSR_MAX_STAGGER);
    report->thresholds = (uint32_t)take(from, 4);
    for (unsigned index = 0; index < report->stagger_count; index++)
        report->stagger_s[index] = take_float(from);
    report->sensor = take_text(from);
    report->name = take_text(from);
    report->nearest = (const char *)from->next;
}

static bool is_whole(const eosr_decoder *decoder)
{
    uint32_t crc = UINT32_MAX;
    if (decoder->block_left || decoder->held < HEADER_BYTES + CRC_BYTES)
        return false;
    for (size_t index = 0; index < decoder->held; index++)
        crc = crc_step(crc, decoder->buffer[index]);
    /* What any message leaves when its own CRC follows it. */
    return crc == 0xdebb20e3 && decoder->buffer[0] == 'E' && decoder->buffer[1] == 'O' && decoder->buffer[2] == VERSION;
}

static eosr_record_kind read_frame(eosr_decoder *decoder, eosr_record *record)
{
    reader from;
    from.next = decoder->buffer + HEADER_BYTES;
    from.end = decoder->buffer + decoder->held - CRC_BYTES;
    from.failed = false;
    decoder->buffer[decoder->held - CRC_BYTES] = 0; /* It ends the last text. */
    switch (decoder->buffer[3]) {
    case REPORT:
        read_pulse_report(&from, &record->pulse);
        break;
    case EMITTER:
        read_emitter_report(&from, &record->emitter);
        break;
    case RECORD:
        record->json = (const char *)from.next;
        return EOSR_JSON_RECORD;
    default:
        decoder->others++;
        return EOSR_NOTHING;
    }
    decoder->damaged += from.failed;
    return from.failed ? EOSR_NOTHING : decoder->buffer[3] == REPORT ? EOSR_PULSE_REPORT : EOSR_EMITTER_REPORT;
}

static void await_frame(eosr_decoder *decoder)
{
    decoder->held = decoder->block_left = 0;
    decoder->zero_due = decoder->begun = decoder->overflowed = false;
}

static void hold(eosr_decoder *decoder, uint8_t byte)
{
    if (decoder->held < decoder->size)
        decoder->buffer[decoder->held++] = byte;
    else
        decoder->overflowed = true;
}

void eosr_decoder_init(eosr_decoder *decoder, uint8_t *buffer, size_t size)
{
    decoder->buffer = buffer;
    decoder->size = size;
    decoder->damaged = decoder->too_long = decoder->others = 0;
    await_frame(decoder);
}

eosr_record_kind eosr_decode(eosr_decoder *decoder, uint8_t byte, eosr_record *record)
{
    eosr_record_kind kind = EOSR_NOTHING;
    if (!byte) {
        if (decoder->overflowed)
            decoder->too_long++;
        else if (is_whole(decoder))
            kind = read_frame(decoder, record);
        else
            decoder->damaged += decoder->begun;
        await_frame(decoder);
    } else if (decoder->block_left) {
        hold(decoder, byte);
        decoder->block_left--;
    } else {
        if (decoder->zero_due)
            hold(decoder, 0);
        decoder->block_left = (uint8_t)(byte - 1);
        decoder->zero_due = byte != FULL_BLOCK;
        decoder->begun = true;
    }
    return kind;
}
