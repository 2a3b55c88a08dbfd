import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import cuload.Cuda;
import cuload.CudaException;
import cuload.CudaPerThread;
import cuload.Cuload;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import org.junit.jupiter.api.Test;

/** Over NVIDIA's libcuda, with calls that need no GPU. */
class RealDriverTest {
    private final Arena arena = Arena.ofAuto();
    private final MemorySegment out = arena.allocate(8, 8);

    @Test
    void driverReportsItsVersion() {
        Cuload.check(Cuda.cuDriverGetVersion(out));
        assertEquals(Integer.parseInt(System.getenv("VERSION")), out.get(JAVA_INT, 0));
        assertEquals(out.get(JAVA_INT, 0), Cuload.driverVersion());
    }

    @Test
    void failureCarriesTheDriversText() {
        var thrown = assertThrows(CudaException.class, () -> Cuload.check(Cuda.cuDeviceGet(out, 0)));
        assertEquals("cuDeviceGet: CUDA_ERROR_NOT_INITIALIZED (3): initialization error", thrown.getMessage());
    }

    @Test
    @SuppressWarnings("restricted")
    void lookUpFollowsTheStreamModeOfItsClass() {
        var driver = SymbolLookup.libraryLookup(Cuload.driverPath().orElseThrow(), arena);
        Cuload.check(Cuda.cuGetProcAddress(arena.allocateFrom("cuMemcpy"), out, 12000, 0, NULL));
        assertEquals(driver.find("cuMemcpy").orElseThrow(), out.get(ADDRESS, 0));
        Cuload.check(CudaPerThread.cuGetProcAddress(arena.allocateFrom("cuMemcpy"), out, 12000, 0, NULL));
        assertEquals(driver.find("cuMemcpy_ptds").orElseThrow(), out.get(ADDRESS, 0));
    }
}
