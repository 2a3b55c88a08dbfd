import static cuload.Cuload.check;
import static cuload.Nvml.nvmlDeviceGetComputeRunningProcesses;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.junit.jupiter.api.Assertions.assertEquals;

import cuload.nvmlProcessInfo_t;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Over tests/libraries/processes.c, as one of the drivers whose process entries have 32 bytes. */
class LargerEntriesTest {
    @Test
    void processesAreReadRightAndNothingIsOverrun() {
        Arena arena = Arena.ofAuto();
        MemorySegment infos = nvmlProcessInfo_t.allocateArray(arena, 4);
        nvmlProcessInfo_t.at(infos, 3).pid(7);
        check(nvmlDeviceGetComputeRunningProcesses(1, arena.allocateFrom(JAVA_INT, 3), infos));
        var pids = IntStream.range(0, 4).mapToObj(i -> nvmlProcessInfo_t.at(infos, i).pid());
        assertEquals(List.of(100, 101, 102, 7), pids.toList());
    }
}
