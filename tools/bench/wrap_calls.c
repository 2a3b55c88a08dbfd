/* Calls of cuBLAS, for wrap.py. With LIBRARY defined this is instead a cuBLAS that does next to
 * nothing, so that the cost of getting there is all that shows. */
#include <cublas_v2.h>

#ifdef LIBRARY

/* The loader knows cuBLAS by this one. */
cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value) {
    *value = (int)type;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version) {
    *version = handle == NULL;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                           int m, int n, int k, const float *alpha, const float *a, int lda,
                           const float *b, int ldb, const float *beta, float *c, int ldc) {
    *c = *alpha * *a * *b + *beta;
    return (cublasStatus_t)(handle || op_a != op_b || m != lda || k != ldb || n != ldc);
}

#else

static float a, b, c, one = 1;

int two_arguments(int count) {
    int failed = 0, version;
    for (int i = 0; i < count; i++)
        failed |= (int)cublasGetVersion(NULL, &version);
    return failed;
}

int fourteen_arguments(int count) {
    int failed = 0;
    for (int i = 0; i < count; i++)
        failed |= (int)cublasSgemm(NULL, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, &a, 1, &b, 1,
                                   &one, &c, 1);
    return failed;
}

#  ifdef TEN_CALLS
int main(void) {
    cublasHandle_t handle;
    cublasCreate(&handle);
    cublasSetStream(handle, NULL);
    cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST);
    cublasSaxpy(handle, 1, &one, &a, 1, &b, 1);
    cublasSdot(handle, 1, &a, 1, &b, 1, &c);
    cublasSnrm2(handle, 1, &a, 1, &c);
    cublasSgemv(handle, CUBLAS_OP_N, 1, 1, &one, &a, 1, &b, 1, &one, &c, 1);
    return (int)cublasDestroy(handle) + two_arguments(1) + fourteen_arguments(1);
}
#  endif

#endif
