import static cuload.Cuload.check;
import static cuload.Nvml.*;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cuload.CudaException;
import cuload.Nvml;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.junit.jupiter.api.Test;

/** Debian's NVML 550, which is never initialised. */
class RealNvmlTest {
    private final MemorySegment out = Arena.ofAuto().allocate(NVML_SYSTEM_NVML_VERSION_BUFFER_SIZE, 8);

    @Test
    void tellsItsVersion() {
        check(nvmlSystemGetNVMLVersion(out, NVML_SYSTEM_NVML_VERSION_BUFFER_SIZE));
        assertTrue(out.getString(0).startsWith("12.550."), out.getString(0));
        assertEquals(12040, Nvml.version());
    }

    @Test
    void itsFailureIsThrownInItsOwnWords() {
        out.set(JAVA_INT, 0, 7);
        var thrown = assertThrows(CudaException.class, () -> check(nvmlDeviceGetCount(out)));
        assertEquals("nvmlDeviceGetCount_v2: NVML_ERROR_UNINITIALIZED (1): Uninitialized", thrown.getMessage());
        assertEquals(7, out.get(JAVA_INT, 0));
    }

    @Test
    void functionOfALaterReleaseIsMissing() {
        assertFalse(Nvml.has("nvmlDeviceGetPdi"));
        assertEquals(NVML_ERROR_FUNCTION_NOT_FOUND, nvmlDeviceGetPdi(1, out));
    }
}
