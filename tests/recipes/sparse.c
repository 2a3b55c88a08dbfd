/* The product of a sparse matrix and a vector. */
#include "cuload_cusparse.h"
#include "on_gpu.h"

enum { N = 4, ENTRIES = 7 };

int main(void) {
    static const int rows[N + 1] = {0, 2, 3, 6, 7}, columns[ENTRIES] = {0, 3, 1, 0, 2, 3, 2};
    static const double entries[ENTRIES] = {1, 2, 3, 4, 5, 6, 7}, vector[N] = {1, 10, 100, 1000};
    static const double product[N] = {2001, 30, 6504, 700}, one = 1, zero = 0;

    CUstream stream = open_stream();
    NEED(cusparse);
    cusparseHandle_t handle;
    MUST(cusparse, cusparseCreate(&handle));
    MUST(cusparse, cusparseSetStream(handle, stream));

    cusparseSpMatDescr_t a;
    cusparseDnVecDescr_t x, y;
    void *result = upload(NULL, sizeof product, stream);
    MUST(cusparse, cusparseCreateCsr(&a, N, N, ENTRIES, upload(rows, sizeof rows, stream),
                                     upload(columns, sizeof columns, stream),
                                     upload(entries, sizeof entries, stream), CUSPARSE_INDEX_32I,
                                     CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
    MUST(cusparse, cusparseCreateDnVec(&x, N, upload(vector, sizeof vector, stream), CUDA_R_64F));
    MUST(cusparse, cusparseCreateDnVec(&y, N, result, CUDA_R_64F));

    size_t size;
    cusparseOperation_t plain = CUSPARSE_OPERATION_NON_TRANSPOSE;
    MUST(cusparse, cusparseSpMV_bufferSize(handle, plain, &one, a, x, &zero, y, CUDA_R_64F,
                                           CUSPARSE_SPMV_ALG_DEFAULT, &size));
    MUST(cusparse, cusparseSpMV(handle, plain, &one, a, x, &zero, y, CUDA_R_64F,
                                CUSPARSE_SPMV_ALG_DEFAULT, upload(NULL, size, stream)));
    verify("a sparse product", result, product, N, stream);
    MUST(cusparse, cusparseDestroy(handle));
    return EXIT_SUCCESS;
}
