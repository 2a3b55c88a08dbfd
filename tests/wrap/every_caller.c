/* Calls all of every.h that the library has, twice: a first call takes another way than the rest.
 */
#include "every.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define SHOW(value) printf("%s = %.3f\n", #value, (double)(value))

static int EVERY_FOREIGN digits(int tens, int ones) {
    return tens * 10 + ones;
}

static int format(const char *pattern, ...) {
    char text[32];
    va_list arguments;
    va_start(arguments, pattern);
    every_format(text, sizeof text, pattern, arguments);
    va_end(arguments);
    return puts(text) >= 0;
}

static void call_everything(void) {
    int out = 0, values[] = {1, 2, 3}, count = 4;
    const int grid[2][2] = {{4, 5}, {6, 7}};
    const char *texts[] = {"a", "b"};
    int (*const functions[])(int) = {abs, every_pick(1)};
    every_pair pair = {8, 9};
    struct every_big big = {{0, 0, 0, 0, 0, 0, 0, 0, 1.5}, 1};
    union every_either either = {10};
    every_vector vector = {1, 2, 3, 4};

    SHOW(every_in_part());
    SHOW(every_try(&out));
    SHOW(out);
    SHOW((every_store(&out), out));
    SHOW((every_store_again(&out), out));
    puts(every_name(EVERY_ERROR_TOO_OLD));
    SHOW(every_half(5));
    SHOW(every_not(false));
    SHOW(every_colour_of(EVERY_RED));
    SHOW(every_swap(pair).y);
    SHOW(every_double(big).values[8]);
    SHOW(every_same(either).whole);
    SHOW(every_square(vector)[3]);
    SHOW((*every_table())[1]);
    SHOW(every_apply(functions[1], printf, abs));
    SHOW(every_apply_all(functions, digits));
    SHOW(every_sum(values, values, grid, &values));
    SHOW(every_last(values));
    SHOW(every_first(texts, &count));
    SHOW(every_many(1, 2, 3, 4, 5, 6, 7, &count, 9, 10, pair, 12, 13, 14));
    SHOW(format("%d %.1f %s", 1, 2.5, "three"));
    SHOW(every_shadow(pair, 1, 2, 3));
    SHOW(every_old());
    SHOW(every_by_typedef(1));
    SHOW(every_foreign(1, 2, 3));
    SHOW(every_deprecated());
    SHOW(every_constant(count));
    SHOW(every_labelled(1));
    SHOW(every_also_macro(1));
    SHOW(every_renamed(2, 3));
    SHOW(every_pasted(a));
    SHOW(every_inline(1));
#ifdef __cplusplus
    every_class object = {5};
    SHOW((every_for_cpp(&object, out, EVERY_RED), out));
#else
    int matrix[2][2] = {{1, 2}, {3, 4}};
    SHOW(every_trace(2, matrix));
    SHOW(__builtin_cimag(every_conjugate(__builtin_complex(1.0, 2.0))));
#endif
}

int main(void) {
    call_everything();
    call_everything();
    every_exit(3);
}
