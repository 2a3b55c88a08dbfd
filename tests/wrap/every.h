/* A library with every kind of declaration that C allows. */
#ifndef EVERY_H
#define EVERY_H

#define EVERY_MAJOR 1

#include "every_part.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(_WIN32) && defined(EVERY_BUILD)
#  define EVERY_API __declspec(dllexport)
#elif defined(_WIN32)
#  define EVERY_API __declspec(dllimport)
#else
#  define EVERY_API __attribute__((visibility("default")))
#endif

/* The convention that is not the platform's own. */
#if defined(_WIN32)
#  define EVERY_FOREIGN __attribute__((sysv_abi))
#elif defined(__x86_64__)
#  define EVERY_FOREIGN __attribute__((ms_abi))
#else
#  define EVERY_FOREIGN
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { EVERY_OK, EVERY_ERROR_NO_LIBRARY = -4, EVERY_ERROR_TOO_OLD = 7 } every_status;
typedef struct {
    const int x;
    float y;
} every_pair;
struct every_big {
    double values[9];
    unsigned flag : 1;
};
union every_either {
    int whole;
    float part;
};
enum every_colour { EVERY_RED = 3 };
typedef void every_nothing;
typedef int every_unary(int);
typedef int every_row[3];
typedef float every_vector __attribute__((vector_size(16)));
struct every_secret;

/* Results */
EVERY_API every_status every_try(int *out);
EVERY_API const char *every_name(every_status status);
EVERY_API void every_store(int *out);
EVERY_API every_nothing every_store_again(int *out);
EVERY_API long double every_half(long double value);
EVERY_API bool every_not(bool value);
EVERY_API enum every_colour every_colour_of(enum every_colour colour);
EVERY_API every_pair every_swap(every_pair pair);
EVERY_API struct every_big every_double(struct every_big big);
EVERY_API union every_either every_same(union every_either either);
EVERY_API every_vector every_square(every_vector vector);
EVERY_API int (*every_pick(int which))(int);
EVERY_API int (*every_table(void))[3];

/* Parameters */
EVERY_API int every_apply(int (*function)(int), int (*)(const char *, ...), every_unary other);
EVERY_API int every_apply_all(int (*const functions[2])(int), int(EVERY_FOREIGN *last)(int, int));
EVERY_API int every_sum(const int values[3], every_row row, const int grid[][2], int (*one)[3]);
EVERY_API int every_last(const every_row row);
EVERY_API int every_first(const char *const *const texts, volatile int *__restrict count);
EVERY_API double every_many(char a, short b, int c, long d, long long e, float f, double g, void *h,
                            int i, double j, every_pair k, int l, float m, unsigned char n);
EVERY_API int every_format(char *text, size_t size, const char *format, va_list arguments);
EVERY_API int every_shadow(every_pair every_pair, int EVERY_LATER, int name, int stdin_);
#define EVERY_LATER 1
#ifndef __cplusplus
EVERY_API int every_trace(int size, int matrix[size][size]);
EVERY_API double _Complex every_conjugate(double _Complex value);
#endif

/* Declarations */
EVERY_API int every_old(); /* NOLINT(clang-diagnostic-strict-prototypes) */
EVERY_API every_unary every_by_typedef;
EVERY_API int EVERY_FOREIGN every_foreign(int a, int b, double c);
EVERY_API __attribute__((deprecated)) int every_deprecated(void);
EVERY_API __attribute__((const, warn_unused_result)) int every_constant(int value);
EVERY_API __attribute__((noreturn)) void every_exit(int status);
EVERY_API int every_labelled(int value) __asm__("every_label_v2");
EVERY_API int every_also_macro(int value);
#define every_also_macro(value) ((value) ? (every_also_macro)(value) : -1)
EVERY_API int every_renamed(int value);
EVERY_API int every_renamed_v2(int value, int more);
#ifndef EVERY_BUILD
#  define every_renamed every_renamed_v2
#endif
#define every_pasted(letter) every_##letter##_thing()
EVERY_API int every_a_thing(void);
EVERY_API int every_helper(int value);
static inline int every_inline(int value) {
    return every_helper(value) + 1;
}
int abs(int value); /* NOLINT(readability-redundant-declaration): the C library's */

#ifndef NDEBUG
EVERY_API int every_when_debugging(void);
#endif

/* The library has none of these. */
EVERY_API every_status every_newer(void);
EVERY_API int every_newer_value(void);
EVERY_API void every_newer_void(void);

/* These cannot be forwarded. */
EVERY_API int every_print(const char *format, ...);
EVERY_API extern int every_counter;
EVERY_API __attribute__((returns_twice)) int every_mark(jmp_buf place);
EVERY_API int every_reveal(struct every_secret secret);

#ifdef __cplusplus
struct every_class {
    int value;
};
EVERY_API every_status every_for_cpp(const every_class *object, int &out, every_colour colour);
}
int every_mangled(int value);
#endif

#endif
