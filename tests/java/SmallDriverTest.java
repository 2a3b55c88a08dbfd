import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cuload.CUlogsCallback;
import cuload.CUoccupancyB2DSize;
import cuload.Cuda;
import cuload.CudaException;
import cuload.Cuload;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Over small_driver.c. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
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

    @ParameterizedTest
    @ValueSource(strings = {"confined", "shared"})
    @Order(1)
    void noArenaOfACallCanBeClosedWhileTheDriverRuns(String kind) {
        List<Arena> arenas =
                Stream.generate(kind.equals("shared") ? Arena::ofShared : Arena::ofConfined).limit(3).toList();
        MemorySegment refusals = arenas.get(1).allocate(JAVA_INT);
        MemorySegment closeAll = CUoccupancyB2DSize.allocate(arenas.get(2), limit -> {
            arenas.forEach(arena -> assertThrows(IllegalStateException.class, arena::close));
            return arenas.size();
        });
        MemorySegment grid = arenas.get(0).allocate(JAVA_INT);
        Cuload.check(Cuda.cuOccupancyMaxPotentialBlockSize(grid, refusals, 1, closeAll, 0, 0));
        assertEquals(3, refusals.get(JAVA_INT, 0));
        arenas.forEach(Arena::close);
    }

    @Test
    void logCallbackMayRunInsideAShortCall() {
        List<String> messages = Log.listen();
        assertEquals(Cuda.CUDA_ERROR_INVALID_DEVICE, Cuda.cuDeviceGet(out, 0));
        assertEquals(List.of("no such device"), messages);
    }

    @Test
    @Order(Integer.MAX_VALUE) // The others must start with no callback registered.
    void logCallbackCannotCloseTheArenaOfTheCallThatLogs() {
        try (Arena arena = Arena.ofConfined()) {
            List<Exception> refusals = new ArrayList<>();
            MemorySegment close = CUlogsCallback.allocate(arena, (data, level, message, length) ->
                    refusals.add(assertThrows(IllegalStateException.class, arena::close)));
            Cuload.check(Cuda.cuLogsRegisterCallback(close, 0, NULL));
            Cuda.cuDevicePrimaryCtxRetain(arena.allocate(8), 0);
            assertEquals(1, refusals.size());
        }
    }
}
