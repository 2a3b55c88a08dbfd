import static cuload.Cuda.*;
import static cuload.Cuload.check;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import cuload.CudaException;
import cuload.KernelParams;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Captures a copy, a kernel and a copy back into a graph, launches it and verifies the numbers. */
public final class Graph {
    static final int COUNT = 256;
    static final long BYTES = COUNT * Integer.BYTES;

    /** Each thread of one block squares its own element. */
    static final String SQUARE = """
            .version 6.3
            .target sm_50
            .address_size 64
            .visible .entry square(.param .u64 values) {
                .reg .u32 index, value;
                .reg .u64 element;
                ld.param.u64 element, [values];
                mov.u32 index, %tid.x;
                mad.wide.u32 element, index, 4, element;
                ld.u32 value, [element];
                mul.lo.u32 value, value, value;
                st.u32 [element], value;
                ret;
            }
            """;

    private Graph() {}

    public static void main(String[] args) {
        try {
            check(cuInit(0));
        } catch (CudaException e) {
            System.out.println("No GPU: " + e.getMessage());
            return;
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(JAVA_LONG);
            check(cuDeviceGet(out, 0));
            int device = out.get(JAVA_INT, 0);
            check(cuDevicePrimaryCtxRetain(out, device));
            check(cuCtxSetCurrent(out.get(JAVA_LONG, 0)));

            squareInGraph(arena, out);

            MemorySegment name = arena.allocate(256);
            check(cuDeviceGetName(name, 256, device));
            System.out.println(
                    "Verified " + COUNT + " squares from a captured graph on " + name.getString(0));
            check(cuDevicePrimaryCtxRelease(device));
        }
    }

    @SuppressWarnings("restricted")
    static void squareInGraph(Arena arena, MemorySegment out) {
        check(cuModuleLoadData(out, arena.allocateFrom(SQUARE)));
        long module = out.get(JAVA_LONG, 0);
        check(cuModuleGetFunction(out, module, arena.allocateFrom("square")));
        long square = out.get(JAVA_LONG, 0);
        check(cuMemAllocHost(out, BYTES));
        MemorySegment values = out.get(ADDRESS, 0).reinterpret(BYTES);
        check(cuMemAlloc(out, BYTES));
        long onDevice = out.get(JAVA_LONG, 0);
        check(cuStreamCreate(out, CU_STREAM_NON_BLOCKING));
        long stream = out.get(JAVA_LONG, 0);

        MemorySegment params = new KernelParams().addLong(onDevice).allocate(arena);
        check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        check(cuMemcpyHtoDAsync(onDevice, values, BYTES, stream));
        check(cuLaunchKernel(square, 1, 1, 1, COUNT, 1, 1, 0, stream, params, MemorySegment.NULL));
        check(cuMemcpyDtoHAsync(values, onDevice, BYTES, stream));
        check(cuStreamEndCapture(stream, out));
        long graph = out.get(JAVA_LONG, 0);

        // Capture ran nothing: the graph reads its input when it is launched.
        for (int i = 0; i < COUNT; i++) {
            values.setAtIndex(JAVA_INT, i, i);
        }
        check(cuGraphInstantiateWithFlags(out, graph, 0));
        long executable = out.get(JAVA_LONG, 0);
        check(cuGraphLaunch(executable, stream));
        check(cuStreamSynchronize(stream));
        for (int i = 0; i < COUNT; i++) {
            if (values.getAtIndex(JAVA_INT, i) != i * i) {
                throw new AssertionError(i + " squared came out as " + values.getAtIndex(JAVA_INT, i));
            }
        }

        check(cuGraphExecDestroy(executable));
        check(cuGraphDestroy(graph));
        check(cuStreamDestroy(stream));
        check(cuMemFree(onDevice));
        check(cuMemFreeHost(values.address()));
        check(cuModuleUnload(module));
    }
}
