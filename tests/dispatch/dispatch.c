/* The generated entry points, over the recording fake driver. Criterion gives each test a process
 * of its own, and so a loader that has not yet run. */

#include "fake.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static fake_state *fake;

static void load_fake(void) {
    fake = fake_open(FAKE_DRIVER);
    cr_assert_not_null(fake);
    cr_assert_eq(cuload_load(FAKE_DRIVER), CUDA_SUCCESS);
}

static void *all_but(const char *symbol, void *lacking) {
    return strcmp(symbol, lacking) != 0 ? dlsym(dlopen(FAKE_DRIVER, RTLD_NOW), symbol) : NULL;
}

static void load_fake_without(const char *symbol) {
    fake = fake_open(FAKE_DRIVER);
    cr_assert_eq(cuload_load_with(all_but, (void *)symbol), CUDA_SUCCESS);
}

static void expect_error_to_name(const char *text) {
    cr_expect_not_null(strstr(cuload_last_error(), text), "%s", cuload_last_error());
}

Test(dispatch, every_entry_point_reaches_its_own_symbol_intact_on_first_and_later_calls) {
    load_fake();
    cr_assert_gt(fake_symbol_count, 700);
    for (unsigned round = 0; round < 3; round++) {
        for (size_t i = 0; i < fake_symbol_count; i++) {
            unsigned long before = fake->calls;
            fake->result = (CUresult)(round * (1000 + i));
            const char *wrong = fake_round_trip(fake, i, round * 7919 + (unsigned)i);
            cr_assert_null(wrong, "%s: got %s", fake_symbol(i), wrong);
            cr_assert_eq(fake->calls, before + 1, "%s", fake_symbol(i));
        }
    }
}

Test(dispatch, missing_symbol_fails_alone_and_names_both_versions) {
    CUcontext context;
    load_fake_without("cuCtxCreate_v4");
    cr_expect_eq(cuCtxCreate_v4(&context, NULL, 0, 0), CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER);
    expect_error_to_name("cuCtxCreate_v4");
    expect_error_to_name("needs CUDA 12.5");
    expect_error_to_name("reports 13.");
    cr_expect_eq(cuCtxCreate_v2(&context, 0, 0), CUDA_SUCCESS);
}

Test(dispatch, missing_symbol_needs_the_version_from_which_every_driver_has_it) {
    unsigned long long id;
    load_fake_without("cuGreenCtxGetId");
    cr_expect_eq(cuGreenCtxGetId(NULL, &id), CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER);
    expect_error_to_name("needs CUDA 13.0");
}

Test(dispatch, missing_per_thread_symbol_never_falls_back_to_the_legacy_stream) {
    load_fake_without("cuStreamSynchronize_ptsz");
    cr_expect_eq(cuStreamSynchronize_ptsz(NULL), CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER);
    cr_expect_str_neq(fake->last.symbol, "cuStreamSynchronize");
}

Test(dispatch, missing_symbol_is_reported_before_a_bad_argument) {
    load_fake_without("cuMemAlloc_v2");
    cr_expect_eq(cuMemAlloc_v2(NULL, 1), CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER);
}

Test(dispatch, missing_driver_is_reported_before_a_bad_argument) {
    cr_assert_eq(cuload_load("/nonexistent/libcuda.so.1"), CUDA_ERROR_SHARED_OBJECT_INIT_FAILED);
    cr_expect_eq(cuMemAlloc_v2(NULL, 1), CUDA_ERROR_SHARED_OBJECT_INIT_FAILED);
    expect_error_to_name("/nonexistent/libcuda.so.1");
}

Test(dispatch, refused_call_does_not_reach_a_mock) {
    load_fake();
    unsigned long before = fake->calls;
    cr_expect_eq(cuMemAlloc_v2(NULL, 1), CUDA_ERROR_INVALID_VALUE);
    cr_expect_str_eq(cuload_last_error(), "cuMemAlloc_v2: dptr must not be NULL");
    cr_expect_eq(fake->calls, before);
}

static void *copy_last_error(void *copy) {
    *(char **)copy = strdup(cuload_last_error());
    return NULL;
}

Test(dispatch, last_error_belongs_to_its_thread) {
    pthread_t other;
    char *seen = NULL;
    load_fake();
    cuMemAlloc_v2(NULL, 1);
    cr_assert_eq(pthread_create(&other, NULL, copy_last_error, (void *)&seen), 0);
    pthread_join(other, NULL);
    cr_expect_str_eq(seen, "");
    free(seen);
}

Test(probing, resolve_all_counts_what_the_driver_has_and_answers_stay_the_same) {
    load_fake_without("cuCtxCreate_v4");
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < fake_symbol_count; i++)
            cr_assert_eq(cuload_has(fake_symbol(i)), strcmp(fake_symbol(i), "cuCtxCreate_v4") != 0);
        cr_expect_eq((size_t)cuload_resolve_all(), fake_symbol_count - 1);
    }
    cr_expect_eq(cuCtxCreate_v4(NULL, NULL, 0, 0), CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER);
}

Test(probing, has_is_false_for_what_is_no_export_of_the_driver) {
    load_fake();
    const char *names[] = {NULL, "", "cu", "malloc", "cuserid", "cuNoSuchFunction", "cuload_has"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        cr_expect_eq(cuload_has(names[i]), 0, "%s", names[i]);
}

Test(results, codes_have_names_and_texts_without_a_driver_and_the_last_error_stays) {
    const char *text;
    cuload_load("/nonexistent/libcuda.so.1");
    cr_expect_eq(cuGetErrorName(CUDA_SUCCESS, &text), CUDA_SUCCESS);
    cr_expect_str_eq(text, "CUDA_SUCCESS");
    cr_expect_eq(cuGetErrorName(CUDA_ERROR_UNKNOWN, &text), CUDA_SUCCESS);
    cr_expect_str_eq(text, "CUDA_ERROR_UNKNOWN");
    cr_expect_eq(cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &text), CUDA_SUCCESS);
    cr_expect_str_eq(text, "out of memory");
    expect_error_to_name("/nonexistent/libcuda.so.1");
}

Test(results, code_that_the_driver_does_not_know_has_its_name) {
    const char *text;
    load_fake();
    fake->result = CUDA_ERROR_INVALID_VALUE;
    cr_expect_eq(cuGetErrorName(CUDA_ERROR_NO_DEVICE, &text), CUDA_SUCCESS);
    cr_expect_str_eq(text, "CUDA_ERROR_NO_DEVICE");
}

Test(results, code_that_nobody_knows_is_invalid_as_with_the_driver) {
    const char *text = "stale";
    load_fake();
    cr_expect_eq(cuGetErrorString((CUresult)12345, &text), CUDA_ERROR_INVALID_VALUE);
    cr_expect_null(text);
    cr_expect_eq(cuGetErrorName(CUDA_SUCCESS, NULL), CUDA_ERROR_INVALID_VALUE);
    expect_error_to_name("cuGetErrorName: pStr");
}
