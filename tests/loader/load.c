/* cuload_load and cuload_load_with. Criterion gives each test a process, and so a new loader. */
#include <criterion/criterion.h>
#include <cuload.h>
#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#define REFUSED CUDA_ERROR_SHARED_OBJECT_INIT_FAILED

static CUresult mock_init(unsigned flags) {
    return (CUresult)(flags + 7);
}

static void *only_init(const char *symbol, void *lookups) {
    if (strcmp(symbol, "cuInit") != 0) return NULL;
    if (lookups) ++*(int *)lookups;
    return (void *)(uintptr_t)mock_init;
}

static void *own_functions(const char *symbol, void *user) {
    return strcmp(symbol, "cuDriverGetVersion") == 0 ? (void *)(uintptr_t)cuDriverGetVersion : user;
}

static void expect_error_to_name(const char *text) {
    cr_expect_not_null(strstr(cuload_last_error(), text), "%s", cuload_last_error());
}

Test(mock, is_asked_once_for_each_symbol_with_its_user_data) {
    int lookups = 0;
    cr_assert_eq(cuload_load_with(only_init, &lookups), CUDA_SUCCESS);
    cr_expect_eq(cuInit(1), 8);
    cr_expect_eq(cuInit(2), 9);
    cr_expect_eq(lookups, 1);
}

Test(mock, needs_no_version_and_has_no_path) {
    cr_assert_eq(cuload_load_with(only_init, NULL), CUDA_SUCCESS);
    cr_expect_eq(cuload_driver_version(), 0);
    cr_expect_null(cuload_driver_path());
    cr_expect_eq(cuCtxSynchronize(), CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER);
    cr_expect_eq(cuload_resolve_all(), 1);
}

Test(mock, may_follow_a_failed_load) {
    cr_assert_eq(cuload_load("/nonexistent"), REFUSED);
    cr_assert_eq(cuInit(0), REFUSED);
    cr_expect_eq(cuload_load_with(only_init, NULL), CUDA_SUCCESS);
    cr_expect_eq(cuInit(0), 7);
}

Test(mock, may_be_given_again_but_not_replaced) {
    int other = 0;
    cr_assert_eq(cuload_load_with(only_init, NULL), CUDA_SUCCESS);
    cr_expect_eq(cuload_load_with(only_init, NULL), CUDA_SUCCESS);
    cr_expect_eq(cuload_load(NULL), CUDA_SUCCESS);
    cr_expect_eq(cuload_load_with(only_init, &other), REFUSED);
    cr_expect_eq(cuload_load_with(own_functions, NULL), REFUSED);
    cr_expect_eq(cuload_load(GOOD_DRIVER), REFUSED);
    expect_error_to_name("already loaded, from cuload_load_with");
    cr_expect_eq(cuInit(0), 7);
    cr_expect_eq(other, 0);
}

Test(mock, is_refused_after_a_driver) {
    cr_assert_eq(cuload_load(GOOD_DRIVER), CUDA_SUCCESS);
    cr_expect_eq(cuload_load_with(only_init, NULL), REFUSED);
    expect_error_to_name("good.so");
    cr_expect_eq(cuInit(0), CUDA_SUCCESS);
}

Test(mock, that_is_null_or_leads_back_to_the_loader_is_refused_and_forgotten) {
    cr_expect_eq(cuload_load_with(NULL, NULL), CUDA_ERROR_INVALID_VALUE);
    expect_error_to_name("lookup is NULL");
    cr_expect_eq(cuload_load_with(own_functions, NULL), CUDA_ERROR_INVALID_VALUE);
    expect_error_to_name("own functions");
    cr_expect_eq(cuload_load_with(only_init, NULL), CUDA_SUCCESS);
}

Test(symbol, is_the_drivers_own_function_before_and_after_resolving_all) {
    cr_assert_eq(cuload_load(GOOD_DRIVER), CUDA_SUCCESS);
    void *own = dlsym(dlopen(GOOD_DRIVER, RTLD_NOW), "cuStreamQuery_ptsz");
    cr_assert_not_null(own);
    cr_expect_eq(cuload_symbol("cuStreamQuery_ptsz"), own);
    cuload_resolve_all();
    cr_expect_eq(cuload_symbol("cuStreamQuery_ptsz"), own);
}

Test(symbol, is_null_for_what_the_driver_lacks_and_that_is_no_error) {
    const char *names[] = {"cuMemAlloc_v2", "cuDeviceTotalMem", "cuserid", "malloc", "", NULL};
    cr_assert_eq(cuload_load(GOOD_DRIVER), CUDA_SUCCESS);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        cr_expect_null(cuload_symbol(names[i]), "%s", names[i]);
    cr_expect_str_empty(cuload_last_error());
}

Test(symbol, comes_from_a_mock_too) {
    cr_assert_eq(cuload_load_with(only_init, NULL), CUDA_SUCCESS);
    cr_expect_eq(cuload_symbol("cuInit"), (void *)(uintptr_t)mock_init);
}

Test(retry, takes_no_memory_however_many_paths_fail) {
    size_t before = 0;
    for (int i = 0; i < 2000; i++) {
        char path[32];
        snprintf(path, sizeof path, "/nonexistent/%04d", i);
        if (i == 100) before = mallinfo2().uordblks;
        if (cuload_load(path) != REFUSED) cr_assert_fail("%s", path);
    }
    cr_expect_eq(mallinfo2().uordblks, before);
}

Test(last_error, of_a_failed_search_is_not_blamed_for_a_later_failure_of_the_driver) {
    cr_assert_eq(setenv("CULOAD_DRIVER", "/nonexistent", 1), 0);
    cr_assert_eq(cuload_driver_version(), 0);
    cr_assert_eq(cuload_load_with(only_init, NULL), CUDA_SUCCESS);
    cr_assert_eq(cuInit(REFUSED - 7), REFUSED);
    cr_expect_null(cuload_take_error(REFUSED));
    cr_expect_not_null(cuload_take_error(cuload_load(GOOD_DRIVER)));
}

Test(last_error, is_empty_at_first_and_says_why_a_question_found_no_driver) {
    cr_assert_eq(setenv("CULOAD_DRIVER", "/nonexistent", 1), 0);
    cr_expect_eq(cuload_driver_version(), 0);
    cr_expect_null(cuload_driver_path());
    cr_expect_eq(cuload_has("cuInit"), 0);
    cr_expect_null(cuload_symbol("cuInit"));
    cr_expect_not_null(strstr(cuload_last_error(), "cannot use /nonexistent"));
    cr_expect_eq(cuInit(0), REFUSED);
    expect_error_to_name("/nonexistent");
}
