/* A front end that sends pulses to the daemon and prints its verdicts, over one serial port.
 *
 *     edgeosr run --input "serial:///dev/ttyTHS1?baud=921600" \
 *         --output "serial:///dev/ttyTHS1?baud=921600&encoding=frames"
 *     stty -F /dev/ttyUSB0 921600 raw -echo && build/front_end /dev/ttyUSB0 20
 *
 * On a microcontroller, `capture` is your ADC's buffer, and `to_line` and `from_line` are your UART.
 */
#define _POSIX_C_SOURCE 200809L

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "edgeosr_bridge.h"

enum { MARGIN = 100, LENGTH = 300, TOTAL = LENGTH + 2 * MARGIN, INTERVAL = 50000, PATIENCE_MS = 10000 };

static double noise(void)
{
    double sum = 0;
    for (int draw = 0; draw < 12; draw++)
        sum += rand() / (double)RAND_MAX - 0.5;
    return 200 * sum;
}

/* Two radars in turn: a straight sweep, and a wobble that the `radar` bundle has never met. */
static void capture(int number, int16_t *samples)
{
    const double turn = 6.283185307179586;
    for (int index = 0; index < TOTAL; index++) {
        double u = (index - MARGIN + 0.5) / LENGTH, size = u > 0 && u < 1 ? 600 : 0;
        double cycles = number % 2 ? -0.2 * index + 1.5 * sin(3 * turn * u) : 0.1 * index + 15 * (u - 0.5) * (u - 0.5);
        samples[2 * index] = (int16_t)(size * cos(turn * cycles) + noise());
        samples[2 * index + 1] = (int16_t)(size * sin(turn * cycles) + noise());
    }
}

static void to_line(void *port, const uint8_t *bytes, size_t count)
{
    while (count) {
        ssize_t written = write(*(int *)port, bytes, count);
        if (written < 0) {
            perror("write");
            exit(1);
        }
        bytes += written;
        count -= (size_t)written;
    }
}

/* Prints what arrives until the line has been quiet for so long. Returns how many pulses were reported. */
static int from_line(int port, eosr_decoder *decoder, int quiet_ms, int awaited)
{
    struct pollfd readable = {.fd = port, .events = POLLIN};
    eosr_record record;
    uint8_t byte;
    int pulses = 0;
    while (pulses < awaited && poll(&readable, 1, quiet_ms) > 0 && read(port, &byte, 1) == 1) {
        switch (eosr_decode(decoder, byte, &record)) {
        case EOSR_PULSE_REPORT:
            printf("pulse at %llu: %s\n", (unsigned long long)record.pulse.sample,
                   record.pulse.known ? record.pulse.nearest : "unknown");
            pulses++;
            break;
        case EOSR_EMITTER_REPORT:
            printf("emitter %lu, every %.0f us: %s\n", (unsigned long)record.emitter.id, record.emitter.interval_s * 1e6,
                   record.emitter.known ? record.emitter.nearest : "unknown");
            break;
        case EOSR_JSON_RECORD:
            puts(record.json);
            break;
        case EOSR_NOTHING:
            break;
        }
    }
    return pulses;
}

int main(int argc, char **argv)
{
    static int16_t samples[2 * TOTAL];
    static uint8_t buffer[2048];
    eosr_encoder encoder;
    eosr_decoder decoder;
    int port = argc == 3 ? open(argv[1], O_RDWR | O_NOCTTY) : -1, count = argc == 3 ? atoi(argv[2]) : 0, reported = 0;
    if (port < 0) {
        perror(argc == 3 ? argv[1] : "usage: front_end PORT PULSES");
        return 2;
    }
    eosr_encoder_init(&encoder, to_line, &port, 1024);
    eosr_decoder_init(&decoder, buffer, sizeof buffer);
    for (int number = 0; number < count; number++) {
        eosr_pulse pulse = {
            .sample = (uint64_t)number * INTERVAL, .time_ns = EOSR_NO_TIME, .rate_hz = 50e6, .frequency_hz = 9.4e9,
            .format = EOSR_CI16, .exact = true, .lead = MARGIN, .length = LENGTH, .total = TOTAL, .samples = samples,
        };
        capture(number, samples);
        eosr_send_pulse(&encoder, &pulse);
        reported += from_line(port, &decoder, 0, count);
    }
    reported += from_line(port, &decoder, PATIENCE_MS, count - reported);
    printf("%d of %d pulses reported, %lu frames damaged\n", reported, count, (unsigned long)decoder.damaged);
    return reported != count;
}
