/* What a failed check does, by the kind of driver behind it. */
#define CULOAD_EVERY_SYMBOL
#include "../calls.h"
#include "cuload.h"

#include <criterion/criterion.h>
#include <string.h>

/* A driver that counts its calls, and apart from them those that alert NVIDIA's tools. */
static struct {
    int version;
    bool nvidias;
    CUresult answer;
    int calls, alerts;
} driver;

static CUresult count_call(void) {
    driver.calls++;
    return driver.answer;
}

static CUresult get_version(int *version) {
    if (version) *version = driver.version;
    driver.alerts += !version;
    return version ? CUDA_SUCCESS : driver.answer;
}

static bool is_for_alerts(const char *symbol) {
    return strcmp(symbol, "cuDriverGetVersion") == 0 || strcmp(symbol, "cuDeviceGetCount") == 0;
}

static void *look_up(const char *symbol, void *user) {
    (void)user;
    if (strcmp(symbol, "cudbgGetAPI") == 0 && driver.nvidias) return &driver;
    if (is_for_alerts(symbol)) return (void *)(uintptr_t)get_version;
    return (void *)(uintptr_t)count_call;
}

static void load(void) {
    driver.version = 13000;
    cr_assert_eq(cuload_load_with(look_up, NULL), CUDA_SUCCESS);
}

TestSuite(checks, .init = load);

static void expect_refused(const Provocation *it, int code) {
    driver.calls = driver.alerts = 0;
    expect_refusal(it, code);
}

#define FOR_EACH_REFUSAL(it)                                                                       \
    for (const Provocation *(it) = provocations; (it) < provocations + provocation_count; (it)++)  \
        if ((it)->expected)

Test(checks, nvidias_driver_fails_one_call_for_each_refusal_and_never_sees_a_fatal_null) {
    driver.nvidias = true;
    driver.answer = CUDA_ERROR_INVALID_HANDLE;
    FOR_EACH_REFUSAL(it) {
        expect_refused(it, it->fatal ? it->expected : (int)driver.answer);
        cr_expect_eq(driver.calls + driver.alerts, 1, "%s: %s", it->symbol, it->pointer);
        if (!is_for_alerts(it->symbol))
            cr_expect_eq(driver.alerts, it->fatal, "%s: %s", it->symbol, it->pointer);
    }
}

Test(checks, driver_older_than_the_sweep_sees_no_null_but_fails_another_call) {
    driver.nvidias = true;
    driver.version = 12090;
    FOR_EACH_REFUSAL(it) {
        expect_refused(it, it->expected);
        cr_expect(driver.calls == 0 && driver.alerts == 1, "%s: %s", it->symbol, it->pointer);
    }
}

Test(checks, code_is_that_of_the_null_when_the_driver_finds_a_second_fault) {
    driver.nvidias = true;
    driver.answer = CUDA_ERROR_NOT_INITIALIZED;
    FOR_EACH_REFUSAL(it) {
        expect_refused(it, it->expected);
    }
}

Test(checks, null_that_a_later_driver_accepts_is_no_failure) {
    driver.nvidias = true;
    cr_expect_eq(cuMemAlloc_v2(NULL, 16), CUDA_SUCCESS);
    cr_expect_str_eq(cuload_last_error(), "");
}

Test(checks, fatal_null_is_found_behind_one_that_would_be_passed_on) {
    driver.nvidias = true;
    cr_expect_eq(cuMemPoolSetAttribute(NULL, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, NULL),
                 CUDA_ERROR_INVALID_VALUE);
    cr_expect_eq(driver.calls, 0);
}

Test(checks, array_is_not_read_beyond_its_count_nor_at_all_for_a_wild_one) {
    CUgraphNode node, dependencies[] = {(CUgraphNode)&node, NULL};
    CUgraph graph = (CUgraph)&node;
    cr_expect_eq(cuGraphAddEmptyNode(&node, graph, dependencies, 1), CUDA_SUCCESS);
    cr_expect_eq(cuGraphAddEmptyNode(&node, graph, dependencies, SIZE_MAX), CUDA_SUCCESS);
    cr_expect_eq(cuGraphAddEmptyNode(&node, graph, dependencies, 2), CUDA_ERROR_INVALID_VALUE);
    cr_expect_str_eq(cuload_last_error(),
                     "cuGraphAddEmptyNode: dependencies[i] must not be NULL (i = 1)");
}

Test(checks, version_above_the_drivers_is_given_as_the_reason_and_no_other_is) {
    void *function;
    driver.answer = CUDA_ERROR_INVALID_VALUE;
    cr_expect_eq(cuGetProcAddress_v2("cuInit", &function, 13000, 0, NULL), driver.answer);
    cr_expect_null(cuload_take_error(driver.answer));
    cr_expect_eq(cuGetProcAddress("cuInit", &function, 13010, 0), driver.answer);
    const char *message = cuload_take_error(driver.answer);
    cr_assert_not_null(message);
    cr_expect(strstr(message, "asked for CUDA 13.1") && strstr(message, "reports 13.0"));
}
