import static cuload.Cuload.check;
import static cuload.Nvml.*;
import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cuload.nvmlMemory_t;
import cuload.nvmlMemory_v2_t;
import cuload.nvmlProcessInfo_t;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** NVML on a GPU. Every function here only reads. */
class GpuNvmlTest {
    private final Arena arena = Arena.ofAuto();
    private final MemorySegment out = arena.allocate(JAVA_LONG);
    private long device;

    @BeforeEach
    void start() {
        check(nvmlInit());
        check(nvmlDeviceGetHandleByIndex(0, out));
        device = out.get(JAVA_LONG, 0);
        out.fill((byte) 0);
    }

    @AfterEach
    void stop() {
        check(nvmlShutdown());
    }

    @Test
    void versionThatAllocateFillsInIsAccepted() {
        var first = nvmlMemory_t.allocate(arena);
        var second = nvmlMemory_v2_t.allocate(arena);
        check(nvmlDeviceGetMemoryInfo(device, first.segment()));
        check(nvmlDeviceGetMemoryInfo_v2(device, second.segment()));
        assertTrue(second.total() > 1L << 30);
        assertEquals(first.total(), second.total());
    }

    @Test
    void processesAreListedWithRoomToSpare() {
        MemorySegment infos = nvmlProcessInfo_t.allocateArray(arena, 256);
        out.set(JAVA_INT, 0, 256);
        check(nvmlDeviceGetComputeRunningProcesses(device, out, infos));
        for (int i = 0; i < 256; i++) {
            assertEquals(i < out.get(JAVA_INT, 0), nvmlProcessInfo_t.at(infos, i).usedGpuMemory() != 0);
        }
    }

    @Test
    void clocksAreCountedAndThenFilled() {
        assertEquals(NVML_ERROR_INSUFFICIENT_SIZE, nvmlDeviceGetSupportedMemoryClocks(device, out, NULL));
        MemorySegment clocks = arena.allocate(JAVA_INT, out.get(JAVA_INT, 0));
        check(nvmlDeviceGetSupportedMemoryClocks(device, out, clocks));
        check(nvmlDeviceGetMaxClockInfo(device, NVML_CLOCK_MEM, out));
        assertEquals(out.get(JAVA_INT, 0), clocks.get(JAVA_INT, 0));
    }
}
