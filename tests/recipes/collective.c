/* A weighted sum over one rank. NCCL's ID, which has 128 bytes, is passed by value. */
#include "cuload_nccl.h"
#include "on_gpu.h"

enum { N = 1000 };

int main(void) {
    static double values[N], weighted[N];
    double weight = 3;
    for (int i = 0; i < N; i++) {
        values[i] = i + 1;
        weighted[i] = weight * values[i];
    }

    setenv("NCCL_SOCKET_IFNAME", "lo", 1); /* it listens even when it is alone */
    CUstream stream = open_stream();
    NEED(nccl);
    ncclUniqueId id;
    ncclComm_t ranks;
    ncclRedOp_t sum;
    MUST(nccl, ncclGetUniqueId(&id));
    MUST(nccl, ncclCommInitRank(&ranks, 1, id, 0));
    MUST(nccl, ncclRedOpCreatePreMulSum(&sum, &weight, ncclDouble, ncclScalarHostImmediate, ranks));

    void *sent = upload(values, sizeof values, stream), *got = upload(NULL, sizeof values, stream);
    MUST(nccl, ncclAllReduce(sent, got, N, ncclDouble, sum, ranks, stream));
    verify("an all-reduce", got, weighted, N, stream);
    MUST(nccl, ncclCommDestroy(ranks));
    return EXIT_SUCCESS;
}
