/* A wave that turns a quarter at each step, on a constant, has two lines in its spectrum. */
#include "cuload_cufft.h"
#include "on_gpu.h"

enum { N = 256 };

int main(void) {
    static const double quarters[4][2] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
    static double wave[N][2], spectrum[N][2] = {[0] = {3 * N, 0}, [N / 4] = {N, 0}};
    for (int i = 0; i < N; i++) {
        wave[i][0] = quarters[i % 4][0] + 3;
        wave[i][1] = quarters[i % 4][1];
    }

    CUstream stream = open_stream();
    NEED(cufft);
    cufftHandle plan;
    cufftDoubleComplex *values = upload(wave, sizeof wave, stream);
    MUST(cufft, cufftPlan1d(&plan, N, CUFFT_Z2Z, 1));
    MUST(cufft, cufftSetStream(plan, stream));
    MUST(cufft, cufftExecZ2Z(plan, values, values, CUFFT_FORWARD));
    verify("a Fourier transform", values, (const double *)spectrum, 2 * N, stream);
    MUST(cufft, cufftDestroy(plan));
    return EXIT_SUCCESS;
}
