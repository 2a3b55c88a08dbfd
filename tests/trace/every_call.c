/* every_call FAKE RESULT: calls each entry point of the recording fake once, with arbitrary
 * arguments, and prints those that did not arrive as they were sent. */

#include <stdio.h>

#include "fake.h"

int main(int argc, char **argv) {
    if (argc != 3 || cuload_load(NULL) != CUDA_SUCCESS) return EXIT_FAILURE;
    fake_state *state = fake_open(argv[1]);
    state->result = (CUresult)strtol(argv[2], NULL, 10);
    for (size_t i = 0; i < fake_symbol_count; i++) {
        const char *fault = fake_round_trip(state, i, (unsigned)i);
        if (fault) printf("%s: %s\n", fake_symbol(i), fault);
    }
    return 0;
}
