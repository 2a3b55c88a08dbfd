/* The library behind every.h. Each result depends on every argument. */
#define EVERY_BUILD
#include "every.h"

int every_counter = 41;

static int negate(int value) {
    return -value;
}

/* clang-format off */
int every_in_part(void) { return 5; }
every_status every_try(int *out) { *out = 1; return EVERY_OK; }
const char *every_name(every_status status) { return status ? "the library's failure" : "fine"; }
void every_store(int *out) { *out = 2; }
every_nothing every_store_again(int *out) { *out = 3; }
long double every_half(long double value) { return value / 2; }
bool every_not(bool value) { return !value; }
enum every_colour every_colour_of(enum every_colour colour) { return colour; }
every_pair every_swap(every_pair pair) { return (every_pair){(int)pair.y, (float)pair.x}; }
struct every_big every_double(struct every_big big) { big.values[8] *= 2 + big.flag; return big; }
union every_either every_same(union every_either either) { return either; }
every_vector every_square(every_vector vector) { return vector * vector; }
int (*every_pick(int which))(int) { return which ? negate : abs; }
int (*every_table(void))[3] { static int table[3] = {7, 8, 9}; return &table; }
int every_first(const char *const *texts, volatile int *count) { return texts[1][0] + *count; }
int every_last(const every_row row) { return row[2]; }
int every_old(void) { return 11; }
int every_by_typedef(int value) { return value + 12; }
int EVERY_FOREIGN every_foreign(int a, int b, double c) { return a * 100 + b * 10 + (int)c; }
int every_deprecated(void) { return 13; }
int every_constant(int value) { return value * 14; }
void every_exit(int status) { exit(status); }
int every_labelled(int value) { return value + 15; }
int (every_also_macro)(int value) { return value + 16; }
int every_renamed(int value) { return value + 17; }
int every_renamed_v2(int value, int more) { return value * more; }
int every_a_thing(void) { return 18; }
int every_helper(int value) { return value + 19; }
int every_print(const char *format, ...) { return format[0]; }
int every_trace(int size, int matrix[size][size]) { return matrix[0][0] + matrix[1][1] * size; }
double _Complex every_conjugate(double _Complex value) { return __builtin_conj(value); }
/* clang-format on */

int every_apply(int (*function)(int), int (*print)(const char *, ...), every_unary other) {
    return function(3) * 100 + print("") + other(-5);
}

int every_apply_all(int (*const functions[2])(int), int(EVERY_FOREIGN *last)(int, int)) {
    return last(functions[0](-1), functions[1](-2));
}

int every_sum(const int values[3], every_row row, const int grid[][2], int (*one)[3]) {
    return values[2] * 1000 + row[1] * 100 + grid[1][0] * 10 + (*one)[0];
}

double every_many(char a, short b, int c, long d, long long e, float f, double g, void *h, int i,
                  double j, every_pair k, int l, float m, unsigned char n) {
    double all[] = {a, b, c, (double)d, (double)e, f, g, *(int *)h, i, j, k.x, k.y, l, m, n};
    double sum = 0;
    for (size_t at = 0; at < sizeof all / sizeof *all; at++)
        sum = 2 * sum + all[at];
    return sum;
}

int every_format(char *text, size_t size, const char *format, va_list arguments) {
    return vsnprintf(text, size, format, arguments);
}

int every_shadow(every_pair pair, int later, int name, int last) {
    return pair.x * 1000 + later * 100 + name * 10 + last;
}

/* As C++ declares it: a class that begins with an int, and a reference. */
EVERY_API every_status every_for_cpp(const int *object, int *out, enum every_colour colour);
every_status every_for_cpp(const int *object, int *out, enum every_colour colour) {
    *out = *object * (int)colour;
    return EVERY_OK;
}
