/* One stream, shared by a cuBLAS and a cuSOLVER handle as in PETSc's device context: B = A X by
 * the first, and then X again from A and B by the second. */
#include "cuload_cublas.h"
#include "cuload_cusolver.h"
#include "on_gpu.h"

enum { N = 96, COUNT = N * N };

static double a[COUNT], x[COUNT], product[COUNT];

static void multiply_on_cpu(void) {
    for (int i = 0; i < COUNT; i++) {
        a[i] = i % (N + 1) ? i * 7 % 11 - 5 : 6 * N; /* its diagonal dominates */
        x[i] = i * 5 % 13 - 6;
    }
    for (int column = 0; column < N; column++)
        for (int k = 0; k < N; k++)
            for (int row = 0; row < N; row++)
                product[column * N + row] += a[k * N + row] * x[column * N + k];
}

int main(void) {
    CUstream stream = open_stream(), of_blas, of_solver;
    NEED(cublas);
    NEED(cusolver);
    cublasHandle_t blas;
    cusolverDnHandle_t solver;
    MUST(cublas, cublasCreate(&blas));
    MUST(cublas, cublasSetStream(blas, stream));
    MUST(cublas, cublasGetStream(blas, &of_blas));
    MUST(cusolver, cusolverDnCreate(&solver));
    MUST(cusolver, cusolverDnSetStream(solver, stream));
    MUST(cusolver, cusolverDnGetStream(solver, &of_solver));
    if (of_blas != stream || of_solver != stream) abort();

    multiply_on_cpu();
    const double one = 1, zero = 0;
    double *gpu_a = upload(a, sizeof a, stream), *gpu_x = upload(x, sizeof x, stream);
    double *gpu_b = upload(NULL, sizeof product, stream);
    MUST(cublas, cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &one, gpu_a, N, gpu_x, N,
                             &zero, gpu_b, N));
    verify("a matrix product", gpu_b, product, COUNT, stream);

    int size;
    MUST(cusolver, cusolverDnDgetrf_bufferSize(solver, N, N, gpu_a, N, &size));
    double *workspace = upload(NULL, (size_t)size * sizeof(double), stream);
    int *pivots = upload(NULL, N * sizeof(int), stream), *info = upload(NULL, sizeof(int), stream);
    MUST(cusolver, cusolverDnDgetrf(solver, N, N, gpu_a, N, workspace, pivots, info));
    MUST(cusolver, cusolverDnDgetrs(solver, CUBLAS_OP_N, N, N, gpu_a, N, pivots, gpu_b, N, info));
    verify("a solve", gpu_b, x, COUNT, stream);

    MUST(cusolver, cusolverDnDestroy(solver));
    MUST(cublas, cublasDestroy(blas));
    return EXIT_SUCCESS;
}
