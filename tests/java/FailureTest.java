import static cuload.Cuda.*;
import static cuload.Cuload.check;
import static java.lang.foreign.MemorySegment.NULL;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import java.lang.ref.Reference;
import org.junit.jupiter.api.Test;

/** A host function behind a kernel that fails. On a GPU, each test needs a process of its own. */
class FailureTest extends KernelFixture {
    @Test
    void skippedHostFunctionIsLetGo() {
        long kernel = load(FAILING);
        holdTheStream();
        Reference<?> callback = hostFunctionAfter(kernel);
        Garbage.assertKept(callback);
        gate.complete(null);
        assertNotEquals(CUDA_SUCCESS, cuStreamSynchronize(stream));
        Garbage.awaitEnd(callback);
        assertEquals(0, calls.get());
        check(cuDevicePrimaryCtxReset(0));
    }

    @Test
    void hostFunctionEndsWithItsContext() {
        long kernel = load(FAILING);
        delayTheStream();
        delayTheStream();
        Reference<?> callback = hostFunctionAfter(kernel);
        check(cuDevicePrimaryCtxReset(0));
        Garbage.awaitEnd(callback);
        assertEquals(0, calls.get());
    }

    private Reference<?> hostFunctionAfter(long kernel) {
        check(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
        return withCallback(function -> check(cuLaunchHostFunc(stream, function, 1)));
    }
}
