import static cuload.Cuda.*;
import static cuload.Cuload.check;
import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertEquals;

import cuload.Cuload;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What ends with a context or a stream, and what does not. */
class ContextTest extends StreamFixture {
    @Test
    void releasingOneContextDoesNotWaitForAnother() {
        long other = useAnotherContext();
        Reference<?> source = uploadFromAutomaticPinnedMemory();
        check(cuDevicePrimaryCtxRetain(out, 0));
        check(cuDevicePrimaryCtxRelease(0));
        Garbage.assertKept(source);
        assertUploaded(2);
        check(cuCtxDestroy(other));
        Garbage.awaitEnd(source);
    }

    /** NVIDIA's driver itself waits for other contexts in a call that does end one. */
    @Test
    @SuppressWarnings("deprecation")
    void detachingOneContextDoesNotWaitForAnother() {
        long other = made(o -> cuCtxCreate(o, NULL, 0, 0));
        check(cuCtxAttach(out, 0));
        check(cuCtxSetCurrent(context));
        Reference<?> source = uploadFromAutomaticPinnedMemory();
        check(cuCtxSetCurrent(other));
        check(cuCtxDetach(other));
        check(cuCtxSetCurrent(context));
        Garbage.assertKept(source);
        assertUploaded(2);
        check(cuCtxDestroy(other));
        Garbage.awaitEnd(source);
    }

    @Test
    void hostFunctionOutlastsAReleaseThatIsNotTheLast() {
        holdTheStream();
        Reference<?> callback = withCallback(function -> check(cuLaunchHostFunc(stream, function, 7)));
        check(cuDevicePrimaryCtxRetain(out, 0));
        check(cuDevicePrimaryCtxRelease(0));
        Garbage.assertKept(callback);
        finish();
        assertEquals(7, calls.get());
        Garbage.awaitEnd(callback);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void captureEndsWithItsStreamOrContext(boolean withContext) {
        long other = useAnotherContext();
        check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
        Reference<?> callback = withCallback(function -> check(cuLaunchHostFunc(stream, function, 1)));
        Garbage.assertKept(callback);
        check(withContext ? cuCtxDestroy(other) : cuStreamDestroy(stream));
        Garbage.awaitEnd(callback);
        if (!withContext) {
            check(cuCtxDestroy(other));
        }
    }

    @Test
    void captureOnAThreadsOwnStreamIsDroppedOnceThatHasEnded() throws InterruptedException {
        Reference<?>[] callback = {null};
        Thread.ofPlatform().start(() -> {
            check(cuCtxSetCurrent(context));
            check(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_RELAXED));
            callback[0] = withCallback(function -> check(cuLaunchHostFunc(CU_STREAM_PER_THREAD, function, 1)));
        }).join();
        check(cuGraphDestroy(capture(() -> CUDA_SUCCESS)));
        Garbage.awaitEnd(callback[0]);
    }

    @Test
    void linkerEndsWithItsContext() {
        long other = useAnotherContext();
        MemorySegment options =
                Arena.global().allocateFrom(JAVA_INT, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
        Reference<?> log = withMemory(0, memory -> {
            MemorySegment values = Arena.ofAuto().allocateFrom(JAVA_LONG, 0, SIZE);
            Cuload.setOptionValue(values, 0, memory);
            check(cuLinkCreate(2, options, values, out));
        });
        Garbage.assertKept(log);
        check(cuCtxDestroy(other));
        Garbage.awaitEnd(log);
    }

    private long useAnotherContext() {
        long other = made(o -> cuCtxCreate(o, NULL, 0, 0));
        stream = made(o -> cuStreamCreate(o, CU_STREAM_NON_BLOCKING));
        onDevice = made(o -> cuMemAlloc(o, SIZE));
        return other;
    }
}
