import static cuload.Cuda.*;
import static cuload.Cuload.check;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.ToIntFunction;
import org.junit.jupiter.api.Test;

/** Calls that are meant to be short, and are not: on a GPU, or over late_driver.c. */
class BlockingTest {
    private static final boolean LATE_DRIVER = System.getenv("LATE_DRIVER") != null;

    private final MemorySegment out = Arena.global().allocate(8, 8);

    /** The fake answers only once a collection has run during the call. */
    @Test
    void askingForAClockRateDoesNotHoldUpTheCollector() {
        check(cuInit(0));
        var asking = CompletableFuture.supplyAsync(() -> cuDeviceGetAttribute(out, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 0));
        while (LATE_DRIVER && !asking.isDone()) {
            if (out.get(JAVA_INT, 0) == -1) {
                System.gc();
                out.set(JAVA_INT, 0, 1);
            }
            Thread.yield();
        }
        assertEquals(CUDA_SUCCESS, asking.join());
        assertTrue(out.get(JAVA_INT, 0) > 0);
    }

    @Test
    void shortCallMayWaitForAnotherBindingsHostFunctionThatNeedsACollection() throws Throwable {
        check(cuInit(0));
        check(cuDevicePrimaryCtxRetain(out, 0));
        long context = out.get(JAVA_LONG, 0);
        check(cuCtxSetCurrent(context));
        check(cuMemAlloc(out, 8));

        AtomicBoolean collected = new AtomicBoolean();
        var askingContext = keepAsking(context, answer -> cuCtxGetCurrent(answer), collected);
        var askingFlags = keepAsking(context, answer -> cuCtxGetFlags(answer), collected);
        long collect = OtherBinding.callback(() -> {
            LockSupport.parkNanos(100_000_000);
            System.gc();
            collected.set(true);
        });
        check(OtherBinding.call("cuLaunchHostFunc", 0, collect, 0));
        check(cuMemFree(out.get(JAVA_LONG, 0)));
        askingContext.join();
        askingFlags.join();
    }

    /** On a thread of its own, so that it is this call that blocks. Returns after the first answer. */
    private static CompletableFuture<Void> keepAsking(
            long context, ToIntFunction<MemorySegment> question, AtomicBoolean done) throws InterruptedException {
        CountDownLatch asked = new CountDownLatch(1);
        var asking = CompletableFuture.runAsync(() -> {
            MemorySegment answer = Arena.global().allocate(8, 8);
            check(cuCtxSetCurrent(context));
            while (!done.get()) {
                check(question.applyAsInt(answer));
                asked.countDown();
            }
        }, Thread.ofPlatform().daemon()::start);
        asked.await();
        return asking;
    }
}
