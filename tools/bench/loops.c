#include "route.h"

/* A case gives the function, how often to call it, whether it needs a GPU, the type of `output`,
 * and the arguments. */
#define LOOP(name, repeats, needs_gpu, Output, ...)                                                \
    int loop_##name(const bench_objects *on, long count) {                                         \
        int results = 0;                                                                           \
        __typeof__(Output) output = {0};                                                           \
        (void)on, (void)output;                                                                    \
        PREPARE(name);                                                                             \
        while (count--)                                                                            \
            results |= (int)CALL(name)(__VA_ARGS__);                                               \
        return results;                                                                            \
    }

CASES(LOOP)
