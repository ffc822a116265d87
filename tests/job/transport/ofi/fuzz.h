/* The properties of the receiver that the fuzz target simulates. */
#ifndef LULL_TESTS_JOB_TRANSPORT_OFI_FUZZ_H
#define LULL_TESTS_JOB_TRANSPORT_OFI_FUZZ_H

#include <stddef.h>
#include <stdint.h>

enum {
    FUZZ_TOKEN = 0, /* easy for the fuzzer to find */
    FUZZ_RANKS = 3,
    FUZZ_SEGMENT = 100,
};

extern unsigned fuzz_valid_frames; /* how many frames have passed the checks */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
