import static cuload.Cuda.*;
import static cuload.Cuload.check;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import cuload.CUdevResource;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import org.junit.jupiter.api.Test;

/** The tests of contexts, and those that need more of a driver than late_driver.c has. */
class GpuContextTest extends ContextTest {
    @Test
    void hostFunctionOutlastsItsGreenContext() {
        long green = useAGreenContext();
        holdTheStream();
        Reference<?> callback = withCallback(function -> check(cuLaunchHostFunc(stream, function, 7)));
        check(cuGreenCtxDestroy(green));
        Garbage.assertKept(callback);
        gate.complete(null);
        Garbage.awaitEnd(callback);
        assertEquals(7, calls.get());
    }

    @Test
    void workOfAGreenContextIsLetGoWithIt() {
        long green = useAGreenContext();
        Reference<?> source = withPinned(2, memory -> {
            delayTheStream();
            check(cuMemcpyHtoDAsync(onDevice, memory, SIZE, stream));
        });
        check(cuGreenCtxDestroy(green));
        Garbage.awaitEnd(source);
        check(cuMemcpyDtoH(out, onDevice, 1));
        assertEquals(2, out.get(JAVA_BYTE, 0));
    }

    private long useAGreenContext() {
        assumeTrue(has("cuGreenCtxStreamCreate"), "needs a driver of CUDA 12.5");
        MemorySegment all = CUdevResource.allocate(Arena.ofAuto()).segment();
        check(cuDeviceGetDevResource(0, all, CU_DEV_RESOURCE_TYPE_SM));
        long description = made(o -> cuDevResourceGenerateDesc(o, all, 1));
        long green = made(o -> cuGreenCtxCreate(o, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
        stream = made(o -> cuGreenCtxStreamCreate(o, green, CU_STREAM_NON_BLOCKING, 0));
        return green;
    }
}
