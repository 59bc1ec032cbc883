/* A libFuzzer target for the bridge; tools/fuzz builds and runs it. With -DREPLAY it needs no libFuzzer, and takes
 * its inputs from stdin, each after its length in two bytes.
 *
 * An input is the size of the decoder's buffer in two bytes, and then steps: what to do, a length, and that many bytes.
 */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The source itself, whose encoder can then give any payload a right CRC. */
#include "edgeosr_bridge.c"

enum { NOISE, SEALED, SENT_PULSE, STEPS };

static eosr_decoder decoder;
static uint32_t records, delimiters;

static void check_text(const char *text)
{
    const uint8_t *first = (const uint8_t *)text;
    assert(first >= decoder.buffer && first + strlen(text) < decoder.buffer + decoder.size);
}

static void feed(void *context, const uint8_t *bytes, size_t count)
{
    (void)context;
    for (; count; count--, bytes++) {
        eosr_record record;
        eosr_record_kind kind = eosr_decode(&decoder, *bytes, &record);
        records += kind != EOSR_NOTHING;
        delimiters += !*bytes;
        if (kind == EOSR_JSON_RECORD)
            check_text(record.json);
        if (kind == EOSR_PULSE_REPORT) {
            assert(record.pulse.flags < 16 && record.pulse.reason <= EOSR_OUTSIDE_WIDTHS);
            check_text(record.pulse.sensor), check_text(record.pulse.bundle), check_text(record.pulse.nearest);
        }
        if (kind == EOSR_EMITTER_REPORT) {
            assert(record.emitter.stagger_count <= EOSR_MAX_STAGGER && record.emitter.pattern <= EOSR_IRREGULAR);
            check_text(record.emitter.sensor), check_text(record.emitter.name), check_text(record.emitter.nearest);
        }
    }
}

static uint32_t counted(void)
{
    return records + decoder.damaged + decoder.too_long + decoder.others;
}

/* Whatever came before it, a frame is given or counted exactly once. */
static void send_sealed(eosr_encoder *encoder, reader *from)
{
    put_delimiter(encoder);
    uint32_t before = counted();
    begin_frame(encoder, (uint8_t)take(from, 1));
    while (from->next < from->end)
        put(encoder, take(from, 1), 1);
    end_frame(encoder);
    assert(counted() == before + 1);
}

/* Its samples are exactly as long as it says, and every frame of it arrives whole. */
static void send_pulse(reader *from)
{
    eosr_encoder encoder;
    eosr_pulse pulse;
    eosr_encoder_init(&encoder, feed, NULL, (uint32_t)take(from, 2));
    pulse.sample = take(from, 8);
    pulse.time_ns = take_time(from);
    pulse.rate_hz = take_double(from);
    pulse.frequency_hz = take_double(from);
    pulse.format = (eosr_format)take_up_to(from, EOSR_RU8 + 1);
    pulse.exact = take(from, 1);
    pulse.lead = (uint32_t)take(from, 4);
    pulse.length = (uint32_t)take(from, 4);
    pulse.total = (uint32_t)take(from, 1);
    pulse.noise = take_float(from);
    void *samples = calloc(pulse.total, (pulse.format <= EOSR_CU8 ? 2u : 1u) * value_bytes(pulse.format));
    pulse.samples = samples;
    put_delimiter(&encoder);
    uint32_t damaged = decoder.damaged, before = counted();
    delimiters = 0;
    bool sent = eosr_send_pulse(&encoder, &pulse);
    assert(sent == (delimiters > 0) && decoder.damaged == damaged && counted() == before + delimiters / 2);
    free(samples);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    reader input = {data, data + size, false};
    size_t room = (size_t)take(&input, 2);
    eosr_encoder encoder;
    eosr_decoder_init(&decoder, malloc(room), room);
    eosr_encoder_init(&encoder, feed, NULL, EOSR_MAX_FRAME);
    while (input.end - input.next > 3) {
        uint64_t step = take(&input, 1) % STEPS;
        size_t length = (size_t)take(&input, 2), left = (size_t)(input.end - input.next);
        reader part = {input.next, input.next + (length < left ? length : left), false};
        input.next = part.end;
        if (step == NOISE)
            feed(NULL, part.next, (size_t)(part.end - part.next));
        else if (step == SEALED)
            send_sealed(&encoder, &part);
        else
            send_pulse(&part);
    }
    free(decoder.buffer);
    return 0;
}

#ifdef REPLAY
int main(void)
{
    static uint8_t length[2], data[1 << 16];
    unsigned long inputs = 0;
    for (; fread(length, 2, 1, stdin); inputs++)
        LLVMFuzzerTestOneInput(data, fread(data, 1, (size_t)(length[0] | length[1] << 8), stdin));
    printf("%lu %lu\n", inputs, (unsigned long)records);
    return 0;
}
#endif
