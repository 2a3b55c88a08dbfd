import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cuload.Cuda;
import cuload.CudaException;
import cuload.CudaPerThread;
import cuload.Cuload;
import cuload.Symbols;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Calls and their results, over the recording fake driver. */
class DispatchTest {
    private final MemorySegment out = Arena.ofAuto().allocate(8, 8);

    @AfterEach
    void succeedAgain() {
        Fake.answer(0);
    }

    /** The linker is given bare addresses of the global arena, and holds any other. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void everyEntryPointReachesItsSymbolWithItsArgumentsAndReturnsItsResult(boolean held) throws Throwable {
        Arena arena = held ? Arena.ofAuto() : Arena.global();
        int reached = 0;
        for (Method method : Trip.entryPoints(Symbols.class)) {
            String symbol = method.getName();
            if (!Symbols.has(symbol)) {
                assertThrows(UnsupportedOperationException.class, () -> Trip.of(method, arena), symbol);
                continue;
            }
            Fake.answer(12345);
            Trip trip = Trip.of(method, arena);
            assertEquals(symbol, Fake.symbol());
            assertArrayEquals(trip.sent(), Fake.arguments(), symbol);
            // The loader answers for these two where the driver gives no text.
            assertTrue(trip.result() == 12345 || symbol.startsWith("cuGetError"), symbol);
            reached++;
        }
        assertEquals(Cuload.resolveAll(), reached);
    }

    @Test
    void perThreadLookUpAddsItsFlagUnlessLegacyIsAskedFor() {
        MemorySegment name = Arena.ofAuto().allocateFrom("cuMemcpy");
        Cuda.cuGetProcAddress(name, out, 12000, 0, NULL);
        assertEquals(0, flagsOfLookUp());
        CudaPerThread.cuGetProcAddress(name, out, 12000, 0, NULL);
        assertEquals(Cuda.CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, flagsOfLookUp());
        CudaPerThread.cuGetProcAddress(name, out, 12000, Cuda.CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
        assertEquals(Cuda.CU_GET_PROC_ADDRESS_LEGACY_STREAM, flagsOfLookUp());
    }

    @Test
    void unknownCodeIsThrownWithItsNumberAndOutputsStayUnwritten() {
        Fake.answer(12345);
        out.set(JAVA_INT, 0, 7);
        var thrown = assertThrows(CudaException.class, () -> Cuload.check(Cuda.cuDeviceGetCount(out)));
        assertEquals(12345, thrown.result());
        assertEquals("cuDeviceGetCount: CUresult (12345): unknown to this driver", thrown.getMessage());
        assertEquals(7, out.get(JAVA_INT, 0));
    }

    @Test
    void nullSegmentIsLeftToTheLoaderWhoseReasonIsThrown() {
        var thrown = assertThrows(CudaException.class, () -> Cuload.check(Cuda.cuDeviceGetCount(NULL)));
        assertEquals(
                "cuDeviceGetCount: CUDA_ERROR_INVALID_VALUE (1): count must not be NULL", thrown.getMessage());
    }

    @Test
    void earlierReasonIsNotBlamedForTheDriversFailure() {
        Cuda.cuDeviceGetCount(NULL);
        Fake.answer(Cuda.CUDA_ERROR_INVALID_VALUE);
        var thrown = assertThrows(CudaException.class, () -> Cuload.check(Cuda.cuDeviceGetCount(out)));
        assertEquals("cuDeviceGetCount: CUDA_ERROR_INVALID_VALUE (1): invalid value", thrown.getMessage());
        assertEquals(Optional.empty(), Cuload.lastError());
    }

    @Test
    void notReadyIsAnAnswer() {
        assertTrue(Cuload.ready(Cuda.cuStreamQuery(0)));
        Fake.answer(Cuda.CUDA_ERROR_NOT_READY);
        assertFalse(Cuload.ready(Cuda.cuStreamQuery(0)));
        Fake.answer(Cuda.CUDA_ERROR_LAUNCH_FAILED);
        assertThrows(CudaException.class, () -> Cuload.ready(Cuda.cuStreamQuery(0)));
    }

    @Test
    void virtualThreadsKeepTheirOwnReasonsAcrossSleeps() throws Exception {
        var tasks = IntStream.range(0, 200).<Callable<String>>mapToObj(i -> () -> {
            int result = i % 2 == 0 ? Cuda.cuDeviceGetCount(NULL) : Cuda.cuDeviceGet(NULL, 0);
            Thread.sleep(2);
            return result + " " + Cuload.lastError().orElseThrow();
        });
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            var answers = threads.invokeAll(tasks.toList());
            for (int i = 0; i < answers.size(); i++) {
                String subject = i % 2 == 0 ? "cuDeviceGetCount: count" : "cuDeviceGet: device";
                assertEquals("1 " + subject + " must not be NULL", answers.get(i).get());
            }
        }
    }

    @Test
    void virtualThreadCannotMakeAContextCurrent() {
        List<Callable<Integer>> calls = List.of(
                () -> Cuda.cuCtxSetCurrent(1), () -> Cuda.cuCtxPushCurrent(1), () -> Cuda.cuCtxCreate(out, NULL, 0, 0));
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (Callable<Integer> call : calls) {
                var thrown = assertThrows(ExecutionException.class, threads.submit(call)::get);
                assertEquals(WrongThreadException.class, thrown.getCause().getClass());
            }
        }
    }

    @Test
    void nameWithANulInItIsNoSymbol() {
        assertTrue(Cuload.hasSymbol("cuInit"));
        assertFalse(Cuload.hasSymbol("cuInit\0more"));
    }

    private static long flagsOfLookUp() {
        return Fake.word(8 + 8 + 4);
    }
}
