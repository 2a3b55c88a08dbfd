import static cuload.Cuda.*;
import static cuload.Cuload.check;
import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import cuload.CUDA_KERNEL_NODE_PARAMS;
import cuload.CUlaunchConfig;
import cuload.KernelParams;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Kernels, and each way to give them arguments. */
abstract class KernelFixture extends StreamFixture {
    private static final String HEAD = ".version 6.3\n.target sm_50\n.address_size 64\n";

    /** Its second parameter has this PTX type. */
    static String sum(String type) {
        return HEAD + """
                .visible .entry kernel(.param .u64 to, .param .%s a, .param .u64 b) {
                    .reg .u64 at, x, y;
                    ld.param.u64 at, [to];
                    ld.param.%s x, [a];
                    ld.param.u64 y, [b];
                    add.u64 x, x, y;
                    st.u64 [at], x;
                    ret;
                }
                """.formatted(type, type);
    }

    static final String FAILING = HEAD + ".visible .entry kernel() { trap; }";

    final Arena arena = Arena.ofAuto();
    long module;

    long load(String text) {
        module = made(o -> cuModuleLoadData(o, arena.allocateFrom(text)));
        return made(o -> cuModuleGetFunction(o, module, arena.allocateFrom("kernel")));
    }

    /** The first argument. */
    KernelParams to() {
        return new KernelParams().addLong(onDevice);
    }

    CUDA_KERNEL_NODE_PARAMS node(long kernel, MemorySegment params) {
        return CUDA_KERNEL_NODE_PARAMS.allocate(arena).func(kernel).kernelParams(params)
                .gridDimX(1).gridDimY(1).gridDimZ(1).blockDimX(1).blockDimY(1).blockDimZ(1);
    }

    long addNode(CUDA_KERNEL_NODE_PARAMS params) {
        long graph = made(o -> cuGraphCreate(o, 0));
        return made(o -> cuGraphAddKernelNode(o, graph, NULL, 0, params.segment()));
    }

    CUDA_KERNEL_NODE_PARAMS readBack(long node) {
        var params = CUDA_KERNEL_NODE_PARAMS.allocate(arena);
        check(cuGraphKernelNodeGetParams(node, params.segment()));
        return params;
    }

    /** Gives the sum. For a node, what the driver has stored is launched. */
    long run(String how, long kernel, MemorySegment params) {
        check(switch (how) {
            case "plain" -> cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, params, NULL);
            case "cooperative" -> cuLaunchCooperativeKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, params);
            case "configured" -> cuLaunchKernelEx(CUlaunchConfig.allocate(arena).hStream(stream)
                    .gridDimX(1).gridDimY(1).gridDimZ(1).blockDimX(1).blockDimY(1).blockDimZ(1).segment(),
                    kernel, params, NULL);
            default -> cuLaunchKernel(
                    kernel, 1, 1, 1, 1, 1, 1, 0, stream, readBack(addNode(node(kernel, params))).kernelParams(), NULL);
        });
        finish();
        check(cuMemcpyDtoH(out, onDevice, 8));
        return out.get(JAVA_LONG, 0);
    }
}
