import static java.lang.foreign.MemorySegment.NULL;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cuload.Cuda;
import cuload.CudaException;
import cuload.Cuload;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Over small_driver.c. */
class SmallDriverTest {
    private final MemorySegment out = Arena.global().allocate(8, 8);

    @Test
    void missingSymbolFailsOnlyItsOwnCallWithBothVersions() {
        assertFalse(Cuda.has("cuCtxCreate"));
        var thrown = assertThrows(CudaException.class, () -> Cuload.check(Cuda.cuCtxCreate(out, NULL, 0, 0)));
        assertEquals(Cuda.CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER, thrown.result());
        assertTrue(thrown.getMessage().matches("cuCtxCreate_v4: .*12\\.5.*12\\.2.*"), thrown.getMessage());
        assertEquals(Cuda.CUDA_SUCCESS, Cuda.cuDriverGetVersion(out));
    }

    @Test
    void logCallbackMayRunInsideACallThatWasCritical() {
        for (int i = 0; i < 50_000; i++) {
            Cuda.cuDeviceGet(out, 0);
        }
        List<String> messages = Log.listen();
        assertEquals(Cuda.CUDA_ERROR_INVALID_DEVICE, Cuda.cuDeviceGet(out, 0));
        assertEquals(List.of("no such device"), messages);
    }
}
