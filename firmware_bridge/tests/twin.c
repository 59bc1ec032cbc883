/* The library as a filter, so that the Python tests can hold it to the golden vectors and to the Python.
 *
 *     twin decode BUFFER_BYTES < line > one line of fields for each record, and then the counters
 *     twin encode FRAME_BYTES SAMPLE TIME RATE FREQUENCY FORMAT EXACT LEAD LENGTH TOTAL NOISE < samples > line
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "edgeosr_bridge.h"

static void print_texts(const char *first, const char *second, const char *third)
{
    const char *texts[] = {first, second, third};
    for (int index = 0; index < 3 && texts[index]; index++) {
        printf(" x");
        for (const char *letter = texts[index]; *letter; letter++)
            printf("%02x", (unsigned char)*letter);
    }
    puts("");
}

static void print_pulse(const eosr_pulse_report *r)
{
    printf("pulse %" PRIu32 " %" PRIu64 " %" PRIu64 " %" PRIu32 " %" PRId64 " %.17g", r->boot, r->seq, r->sample,
           r->samples, r->time_ns, r->frequency_hz);
    printf(" %.7g %.7g %.7g %.7g %.7g %.7g", (double)r->width_s, (double)r->bandwidth_hz, (double)r->snr_db,
           (double)r->power_dbfs, (double)r->score, (double)r->p_value);
    printf(" %d %d %" PRIu32 " %" PRIu32 " %d", r->known, r->flags, r->thresholds, r->emitter, (int)r->reason);
    print_texts(r->sensor, r->bundle, r->nearest);
}

static void print_emitter(const eosr_emitter_report *r)
{
    printf("emitter %" PRIu32 " %" PRIu64 " %" PRId64 " %" PRIu32 " %" PRIu64 " %.17g %.17g", r->boot, r->seq, r->time_ns,
           r->id, r->count, r->frequency_hz, r->interval_s);
    printf(" %.7g %.7g %.7g %.7g %.7g %.7g", (double)r->width_s, (double)r->bandwidth_hz, (double)r->snr_db,
           (double)r->power_dbfs, (double)r->jitter, (double)r->p_value);
    printf(" %d %d %d %" PRIu32, r->known, (int)r->pattern, (int)r->reason, r->thresholds);
    for (int index = 0; index < r->stagger_count; index++)
        printf(" %.7g", (double)r->stagger_s[index]);
    print_texts(r->sensor, r->name, r->nearest);
}

static int decode(size_t size)
{
    uint8_t *buffer = malloc(size); /* Of just this size, so that the sanitizer sees any step outside it. */
    eosr_decoder decoder;
    eosr_record record;
    eosr_decoder_init(&decoder, buffer, size);
    for (int byte; (byte = getchar()) != EOF;) {
        eosr_record_kind kind = eosr_decode(&decoder, (uint8_t)byte, &record);
        if (kind == EOSR_PULSE_REPORT)
            print_pulse(&record.pulse);
        if (kind == EOSR_EMITTER_REPORT)
            print_emitter(&record.emitter);
        if (kind == EOSR_JSON_RECORD) {
            printf("json");
            print_texts(record.json, NULL, NULL);
        }
    }
    printf("counters %" PRIu32 " %" PRIu32 " %" PRIu32 "\n", decoder.damaged, decoder.too_long, decoder.others);
    free(buffer);
    return 0;
}

static void to_stdout(void *context, const uint8_t *bytes, size_t count)
{
    fwrite(bytes, 1, count, context);
}

static uint32_t number(const char *text)
{
    return (uint32_t)strtoul(text, NULL, 10);
}

static int encode(char **words)
{
    static float samples[1 << 16];
    eosr_encoder encoder;
    eosr_pulse pulse = {
        .sample = strtoull(words[1], NULL, 10), .time_ns = strtoll(words[2], NULL, 10),
        .rate_hz = strtod(words[3], NULL), .frequency_hz = strtod(words[4], NULL),
        .format = (eosr_format)number(words[5]), .exact = number(words[6]), .lead = number(words[7]),
        .length = number(words[8]), .total = number(words[9]), .noise = strtof(words[10], NULL), .samples = samples,
    };
    bool has_samples = fread(samples, 1, sizeof samples, stdin);
    eosr_encoder_init(&encoder, to_stdout, stdout, number(words[0]));
    return has_samples && eosr_send_pulse(&encoder, &pulse) ? 0 : 3;
}

int main(int argc, char **argv)
{
    if (argc == 3 && !strcmp(argv[1], "decode"))
        return decode(number(argv[2]));
    return argc == 13 && !strcmp(argv[1], "encode") ? encode(argv + 2) : 2;
}
