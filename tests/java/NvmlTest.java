import static cuload.Cuload.check;
import static cuload.Nvml.*;
import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cuload.*;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SegmentAllocator;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Over fake_nvml.c. */
class NvmlTest {
    private static final long DEVICE = 1;

    private final Arena arena = Arena.ofAuto();
    private final MemorySegment count = arena.allocate(JAVA_INT);

    private static void assertRefused(String message, Executable call) {
        String said = assertThrows(IllegalArgumentException.class, call).getMessage();
        assertTrue(said.contains(message), said);
    }

    /** Twice the size, all 7. The second half must stay so. */
    private MemorySegment guarded(long size) {
        return arena.allocate(2 * size, 8).fill((byte) 7);
    }

    private static void assertGuardIntact(MemorySegment guarded) {
        for (long i = guarded.byteSize() / 2; i < guarded.byteSize(); i++) {
            assertEquals(7, guarded.get(JAVA_BYTE, i));
        }
    }

    @Test
    void probesTellOfThisLibrary() {
        assertEquals(Path.of(System.getenv("CULOAD_NVML")), Nvml.path().orElseThrow());
        assertEquals(12090, Nvml.version());
        assertTrue(Nvml.has("nvmlInit"));
        assertFalse(NvmlSymbols.has("nvmlInit"));
        assertEquals(System.getenv("FUNCTIONS"), String.valueOf(Nvml.resolveAll()));
        assertEquals(256, NVML_FI_PWR_SMOOTHING_ENABLED());
    }

    @Test
    void failureHasItsOwnLibrarysNameAndTheLoadersReason() {
        int missing = nvmlDeviceGetBoardId(DEVICE, count);
        int refused = nvmlDeviceGetName(DEVICE, arena.allocate(4), 4);
        assertTrue(Cuload.lastError().isEmpty());

        var thrown = assertThrows(CudaException.class, () -> check(missing));
        assertEquals(NVML_ERROR_FUNCTION_NOT_FOUND, thrown.result());
        assertEquals("nvmlReturn_t", thrown.resultType());
        assertTrue(thrown.getMessage().startsWith("nvmlDeviceGetBoardId: NVML_ERROR_FUNCTION_NOT_FOUND (13): "));
        assertTrue(thrown.getMessage().contains(System.getenv("CULOAD_NVML")), thrown.getMessage());
        assertEquals("nvmlDeviceGetName: NVML_ERROR_INSUFFICIENT_SIZE (7): " + nvmlErrorString(refused),
                assertThrows(CudaException.class, () -> check(refused)).getMessage());
    }

    @Test
    void textIsCheckedAgainstItsLength() {
        MemorySegment name = arena.allocate(NVML_DEVICE_NAME_V2_BUFFER_SIZE);
        check(nvmlDeviceGetName(DEVICE, name, NVML_DEVICE_NAME_V2_BUFFER_SIZE));
        assertEquals("Fake GPU", name.getString(0));
        assertRefused("name needs 97 bytes", () -> nvmlDeviceGetName(DEVICE, name, 97));
    }

    @Test
    void lengthsInBytesAreNotTakenForElements() {
        int size = (int) nvmlVgpuPgpuMetadata_t.LAYOUT.byteSize() + 4;
        count.set(JAVA_INT, 0, size);
        assertRefused("pgpuMetadata needs", () -> nvmlDeviceGetVgpuMetadata(DEVICE, arena.allocate(size - 1), count));
        check(nvmlDeviceGetVgpuMetadata(DEVICE, arena.allocate(size), count));
        check(nvmlDeviceGetSupportedPerformanceStates(DEVICE, count, 4));
        assertRefused("needs 8 bytes", () -> nvmlDeviceGetSupportedPerformanceStates(DEVICE, count, 8));
    }

    @Test
    void allocateFillsInTheVersion() {
        var memory = nvmlMemory_v2_t.allocate(arena);
        check(nvmlDeviceGetMemoryInfo_v2(DEVICE, memory.segment()));
        assertEquals(80L << 30, memory.total());
        assertEquals(nvmlMemory_v2, nvmlMemory_v2_t.at(nvmlMemory_v2_t.allocateArray(arena, 3), 2).version());
    }

    @Test
    void versionOfAStructSaysHowLargeItIs() {
        var older = nvmlNvLinkInfo_v1_t.allocate(arena);
        check(nvmlDeviceGetNvLinkInfo(DEVICE, older.segment()));
        assertEquals(1, older.isNvleEnabled());
        assertRefused("needs 1612", () -> nvmlDeviceGetNvLinkInfo(DEVICE, older.version(nvmlNvLinkInfo_v2).segment()));

        MemorySegment newer = nvmlComputeInstanceProfileInfo_v3_t.allocate(arena).segment();
        assertRefused("needs 140", () -> nvmlGpuInstanceGetComputeInstanceProfileInfoV(1, 0, 0, newer.asSlice(0, 136)));
    }

    @Test
    void arrayIsCountedAndThenFilled() {
        int tooSmall = nvmlDeviceGetComputeRunningProcesses(DEVICE, count, NULL);
        MemorySegment infos = nvmlProcessInfo_t.allocateArray(arena, count.get(JAVA_INT, 0));
        check(nvmlDeviceGetComputeRunningProcesses(DEVICE, count, infos));
        assertEquals(NVML_ERROR_INSUFFICIENT_SIZE, tooSmall);
        assertEquals(102, nvmlProcessInfo_t.at(infos, 2).pid());
        assertRefused("3 x 24 bytes", () -> nvmlDeviceGetComputeRunningProcesses(DEVICE, count, infos.asSlice(24)));
    }

    @Test
    void structThatIsLargerInTheLibraryOverrunsNothing() {
        MemorySegment room = guarded(nvmlGpmMetricsGet_t.LAYOUT.byteSize());
        var metrics = nvmlGpmMetricsGet_t.allocate(SegmentAllocator.prefixAllocator(room));
        var first = nvmlGpmMetric_t.at(metrics.metrics(), 0).metricId(5);
        check(nvmlGpmMetricsGet(metrics.numMetrics(1).segment()));
        assertEquals(1.25, first.value());
        assertEquals("busy", Cuload.string(first.metricInfo().shortName()));
        assertGuardIntact(room);
    }

    @Test
    void countMustFitTheArrayBesideIt() {
        MemorySegment room = guarded(nvmlGpmMetricsGet_t.LAYOUT.byteSize());
        var metrics = nvmlGpmMetricsGet_t.allocate(SegmentAllocator.prefixAllocator(room));
        int most = (int) (metrics.metrics().byteSize() / nvmlGpmMetric_t.LAYOUT.byteSize());
        check(nvmlGpmMetricsGet(metrics.numMetrics(most).segment()));
        assertRefused("numMetrics must be at most", () -> nvmlGpmMetricsGet(metrics.numMetrics(most + 1).segment()));
        assertRefused("numMetrics must be at most", () -> nvmlGpmMetricsGet(metrics.numMetrics(-1).segment()));
        var metadata = nvmlVgpuMetadata_t.allocate(SegmentAllocator.prefixAllocator(room)).opaqueDataSize(5);
        assertRefused("needs 213 bytes",
                () -> nvmlGetVgpuCompatibility(metadata.segment(), MemorySegment.NULL, MemorySegment.NULL));
    }

    @Test
    void arrayWhoseLengthTheLibraryIsNotToldIsFilledOrRefused() {
        MemorySegment instances = guarded(3 * 8);
        assertRefused("4 x 8 bytes", () -> nvmlDeviceGetGpuInstances(DEVICE, 0, instances.asSlice(0, 3 * 8), count));
        assertGuardIntact(instances);
        check(nvmlDeviceGetGpuInstances(DEVICE, 0, instances.asSlice(0, 4 * 8), count));
        assertEquals(0x0101010101010101L, instances.getAtIndex(JAVA_LONG, 3));
    }

    @Test
    void arrayInAStructIsCountedCheckedAndKept() {
        var list = nvmlProcessDetailList_t.allocate(arena);
        assertEquals(NVML_ERROR_INSUFFICIENT_SIZE, nvmlDeviceGetRunningProcessDetailList(DEVICE, list.segment()));
        list.procArray(nvmlProcessDetail_v1_t.allocateArray(arena, 2));
        assertRefused("procArray needs 3 x 32", () -> nvmlDeviceGetRunningProcessDetailList(DEVICE, list.segment()));
        list.procArray(nvmlProcessDetail_v1_t.allocateArray(Arena.ofAuto(), 3));
        System.gc();
        check(nvmlDeviceGetRunningProcessDetailList(DEVICE, list.segment()));
        assertEquals(2, nvmlProcessDetail_v1_t.at(list.procArray(), 2).pid());
    }

    @Test
    void pointersInAnArrayInAStructAndStringsThereAreChecked() {
        MemorySegment links = nvmlNvlinkTelemetrySample_v1_t.allocateArray(arena, 2);
        nvmlNvlinkTelemetrySample_v1_t.at(links, 1).sampleCount(2).samples(arena.allocate(JAVA_LONG));
        var all = nvmlNvlinkTelemetrySamples_v1_t.allocate(arena).telemetryCount(2).telemetrySamples(links);
        assertRefused("samples needs 2 x 8", () -> nvmlDeviceGetNvLinkTelemetrySamples_v1(DEVICE, all.segment()));

        var limits = nvmlGetMemoryLimits_v1_t.allocate(arena).nameSpace(arena.allocate(4).fill((byte) 'a'));
        assertRefused("no terminating NUL", () -> nvmlDeviceGetMemoryLimits_v1(DEVICE, limits.segment()));
    }

    @Test
    void unsignedLongHasThePlatformsSize() {
        MemorySegment cpus = arena.allocate(UnsignedLong.LAYOUT, 2);
        check(nvmlDeviceGetCpuAffinity(DEVICE, 2, cpus));
        assertEquals(-1, UnsignedLong.get(cpus, UnsignedLong.SIZE));
        assertRefused("3 x 8 bytes", () -> nvmlDeviceGetCpuAffinity(DEVICE, 3, cpus));
        assertEquals(1L << 40, nvmlValue_t.allocate(arena).ulVal(1L << 40).ullVal());
    }
}
