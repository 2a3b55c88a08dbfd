import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import cuload.Cuda;
import cuload.CudaException;
import cuload.Cuload;
import java.nio.file.Path;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class NoDriverTest {
    @Test
    void callsSayWhyUntilADriverIsLoaded() {
        assumeTrue(Cuload.driverVersion() == 0, "this machine has a driver");
        assertEquals(Optional.empty(), Cuload.driverPath());
        assertEquals(0, Cuload.resolveAll());
        assertFalse(Cuda.has("cuInit"));
        var thrown = assertThrows(CudaException.class, () -> Cuload.check(Cuda.cuInit(0)));
        assertTrue(thrown.getMessage().startsWith("cuInit: CUDA_ERROR_NO_DEVICE (100): "), thrown.getMessage());
        assertTrue(thrown.getMessage().contains("libcuda.so.1"), thrown.getMessage());
        assertEquals(Cuda.CUDA_ERROR_NO_DEVICE, Cuload.load());

        assertEquals(Cuda.CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, Cuload.load(Path.of("/no/such/libcuda.so")));
        assertTrue(Cuload.lastError().orElseThrow().contains("/no/such/libcuda.so"));

        Path fake = Path.of(System.getenv("FAKE_DRIVER"));
        Cuload.check(Cuload.load(fake));
        assertEquals(Optional.of(fake), Cuload.driverPath());
        assertEquals(Cuda.CUDA_SUCCESS, Cuda.cuInit(0));
    }
}
