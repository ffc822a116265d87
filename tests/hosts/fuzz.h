/* The receiver that the fuzz target plays. */
#ifndef LULL_TESTS_HOSTS_FUZZ_H
#define LULL_TESTS_HOSTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>

enum {
    FUZZ_TOKEN = 0, /* easy to find */
    FUZZ_RANKS = 3,
    FUZZ_SEGMENT = 100,
    FUZZ_HANDLERS = 3 /* of which the second is missing */
};

extern unsigned fuzz_sound_frames;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
