import static cuload.Cuda.*;
import static cuload.Cuload.check;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/** Over a real driver, which logs even without a GPU. This needs a JVM in which cuload has seen no callback. */
class OtherLoggerTest {
    @Test
    void anotherBindingsLogCallbackMayRunInsideAShortCall() throws Throwable {
        MemorySegment out = Arena.global().allocate(8, 8);
        check(cuDriverGetVersion(out));
        AtomicInteger messages = new AtomicInteger();
        long logger = OtherBinding.callback(messages::incrementAndGet);
        assertEquals(CUDA_SUCCESS, OtherBinding.call("cuLogsRegisterCallback", logger, 0, out.address()));
        cuInit(0);

        messages.set(0);
        assertNotEquals(CUDA_SUCCESS, cuDeviceGet(out, -1));
        assertNotEquals(CUDA_SUCCESS, cuGetErrorName(123456, out));
        assertNotEquals(0, messages.get());
    }
}
