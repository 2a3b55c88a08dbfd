import static cuload.Cuda.*;
import static cuload.Cuload.check;
import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cuload.CUDA_HOST_NODE_PARAMS;
import cuload.CUDA_MEMCPY3D;
import cuload.CUhostFn;
import cuload.CUlogsCallback;
import cuload.Cuload;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What a stream or the driver uses after a call has returned. */
class LifetimeTest extends StreamFixture {
    @Test
    void callbackRunsAfterItsArenaHasClosedAndIsThenLetGo() {
        holdTheStream();
        Reference<?> callback = withCallback(function -> check(cuLaunchHostFunc(stream, function, 7)));
        Garbage.assertKept(callback);
        finish();
        assertEquals(7, calls.get());
        Garbage.awaitEnd(callback);
    }

    @Test
    void callbackThatRefersToItsArenaAndToItselfRunsAndIsThenLetGo() {
        holdTheStream();
        Reference<?> arena = launchCallbackThatRefersToItself();
        Garbage.assertKept(arena);
        finish();
        assertEquals(7, calls.get());
        Garbage.awaitEnd(arena);
    }

    private Reference<?> launchCallbackThatRefersToItself() {
        Arena arena = Arena.ofAuto();
        MemorySegment number = arena.allocateFrom(JAVA_LONG, 7);
        var params = CUDA_HOST_NODE_PARAMS.allocate(arena);
        params.fn(CUhostFn.allocate(arena, data -> calls.set(number.get(JAVA_LONG, params.userData()))));
        System.gc();
        check(cuLaunchHostFunc(stream, params.fn(), 0));
        return new WeakReference<>(arena.scope());
    }

    @Test
    void addressOfACallbackThatHasBeenCollectedIsRefused() {
        Arena arena = Arena.ofAuto();
        MemorySegment bare = MemorySegment.ofAddress(CUhostFn.allocate(arena, calls::addAndGet).address());
        System.gc();
        assertThrows(IllegalStateException.class, () -> cuLaunchHostFunc(stream, bare, 0));
        Reference.reachabilityFence(arena);
    }

    @Test
    void callbackOfAClosedArenaIsRefused() {
        MemorySegment[] late = new MemorySegment[1];
        withCallback(function -> late[0] = function);
        assertThrows(IllegalStateException.class, () -> cuLaunchHostFunc(stream, late[0], 0));
    }

    @Test
    void callbacksReuseTheirStubs() {
        Set<Long> stubs = new HashSet<>();
        for (int i = 0; i < 300; i++) {
            withCallback(function -> {
                stubs.add(function.address());
                check(cuLaunchHostFunc(stream, function, 1));
            });
            finish();
        }
        assertEquals(300, calls.get());
        assertTrue(stubs.size() < 30, stubs.size() + " stubs");
    }

    @Test
    void destructorOfAUserObjectOutlivesItsArena() {
        Reference<?> callback = withCallback(
                function -> check(cuUserObjectCreate(out, 5, function, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)));
        Garbage.assertKept(callback);
        check(cuUserObjectRelease(out.get(JAVA_LONG, 0), 1));
        Garbage.awaitEnd(callback);
        assertEquals(5, calls.get());
    }

    @Test
    void registeredCallbackIsKeptUntilItIsUnregistered() {
        Assumptions.assumeTrue(has("cuLogsRegisterCallback"), "needs a driver of CUDA 12.9");
        CUlogsCallback listener = (data, level, message, length) -> calls.incrementAndGet();
        var callback = new WeakReference<>(listener);
        try (Arena arena = Arena.ofConfined()) {
            check(cuLogsRegisterCallback(CUlogsCallback.allocate(arena, listener), 0, out));
        }
        listener = null;
        Garbage.assertKept(callback);
        check(cuLogsUnregisterCallback(out.get(JAVA_LONG, 0)));
        Garbage.awaitEnd(callback);
    }

    @ParameterizedTest
    @CsvSource({
        "confined,pageable,false", "confined,registered,false", "confined,pinned,false", "shared,registered,false",
        "confined,pageable,true", "confined,registered,true", "confined,pinned,true", "shared,pageable,true",
    })
    void arenaMayBeClosedStraightAfterAnUpload(String kind, String memory, boolean inGraph) {
        try (Arena arena = kind.equals("shared") ? Arena.ofShared() : Arena.ofConfined()) {
            MemorySegment source = memory.equals("pinned") ? pinned(arena).fill((byte) 1) : filled(arena, 1);
            if (memory.equals("registered")) {
                check(cuMemHostRegister(source, SIZE, 0));
            }
            long executable = inGraph ? instantiateAndDestroy(capturedUpload(source)) : 0;
            delayTheStream();
            check(inGraph ? cuGraphLaunch(executable, stream) : cuMemcpyHtoDAsync(onDevice, source, SIZE, stream));
            if (inGraph) {
                check(cuGraphExecDestroy(executable));
            }
        }
        try (Arena next = Arena.ofConfined()) {
            filled(next, 9);
            assertUploaded(1);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void downloadHasEndedBeforeItsArenaCanBeClosed(boolean registered) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment target = filled(arena, 1);
            if (registered) {
                check(cuMemHostRegister(target, SIZE, 0));
            }
            delayTheStream();
            check(cuMemcpyDtoHAsync(target, onDevice, SIZE, stream));
            assertEquals(0, target.get(JAVA_LONG, 0));
        }
    }

    @Test
    void automaticMemoryIsKeptWhileItIsRegistered() {
        Reference<?> source = withMemory(1, memory -> {
            check(cuMemHostRegister(memory, SIZE, 0));
            out.set(ADDRESS, 0, memory);
        });
        Garbage.assertKept(source);
        check(cuMemHostUnregister(out.get(JAVA_LONG, 0)));
        Garbage.awaitEnd(source);
    }

    @Test
    void automaticMemoryIsKeptUntilItsCopyIsDoneWhichIsNotWaitedFor() {
        Reference<?> source = uploadFromAutomaticPinnedMemory();
        Garbage.assertKept(source);
        assertUploaded(2);
        Garbage.awaitEnd(source);
    }

    @Test
    void watchingACopyDoesNotSpoilACapture() {
        Reference<?> source = uploadFromAutomaticPinnedMemory();
        check(cuGraphDestroy(capture(() -> {
            LockSupport.parkNanos(30_000_000);
            Garbage.assertKept(source);
            gate.complete(null);
            Garbage.awaitEnd(source);
            return CUDA_SUCCESS;
        })));
    }

    @Test
    void contextMayEndUnderWhatIsKept() {
        Reference<?> registered = withMemory(1, memory -> check(cuMemHostRegister(memory, SIZE, 0)));
        long[] graph = {0};
        Reference<?> callback =
                withCallback(function -> graph[0] = capture(() -> cuLaunchHostFunc(stream, function, 1)));
        long executable = instantiateAndDestroy(graph[0]);
        check(cuGraphLaunch(executable, stream));
        check(cuGraphExecDestroy(executable));
        check(cuDevicePrimaryCtxReset(0));
        Garbage.awaitEnd(registered);
        Garbage.awaitEnd(callback);
        assertEquals(1, calls.get());
    }

    @Test
    void closingAnArenaUnregistersItsMemory() {
        long address;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment memory = filled(arena, 1);
            check(cuMemHostRegister(memory, SIZE, 0));
            address = memory.address();
            check(cuMemHostGetFlags(out, address));
            check(cuCtxSetCurrent(0));
        }
        check(cuCtxSetCurrent(context));
        assertNotEquals(CUDA_SUCCESS, cuMemHostGetFlags(out, address));
        check(cuMemHostUnregister(address));
        assertEquals(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, cuMemHostUnregister(address));
    }

    @Test
    void sharedArenaCannotBeClosedWhileACopyByAStructWaits() {
        Arena arena = Arena.ofShared();
        MemorySegment copy = upload(filled(arena, 1));
        Thread copier = Thread.currentThread();
        CompletableFuture<Throwable> refusal = new CompletableFuture<>();
        check(cuMemHostRegister(new CUDA_MEMCPY3D(copy).srcHost(), SIZE, 0));
        holdTheStream();
        Thread.ofPlatform().start(() -> {
            while (!gate.isDone() && !Arrays.toString(copier.getStackTrace()).contains("Streams.synchronize")) {
                Thread.yield();
            }
            refusal.completeAsync(() -> assertThrows(Throwable.class, arena::close))
                    .whenComplete((thrown, failure) -> gate.complete(null));
        });
        check(cuMemcpy3DAsync(copy, stream));
        assertInstanceOf(IllegalStateException.class, refusal.join());
        arena.close();
        assertUploaded(1);
    }

    @Test
    void linkerKeepsItsLogOrRefusesToWriteIt() {
        MemorySegment options =
                Arena.global().allocateFrom(JAVA_INT, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
        Consumer<MemorySegment> create = log -> {
            MemorySegment values = Arena.ofAuto().allocateFrom(JAVA_LONG, 0, SIZE);
            Cuload.setOptionValue(values, 0, log);
            check(cuLinkCreate(2, options, values, out));
            calls.set(log.address());
        };
        MemorySegment text = Arena.global().allocateFrom("not PTX");
        IntSupplier add = () -> cuLinkAddData(out.get(JAVA_LONG, 0), CU_JIT_INPUT_PTX, text, 8, NULL, 0, NULL, NULL);

        Reference<?> log = withMemory(0, create);
        Garbage.assertKept(log);
        assertNotEquals(CUDA_SUCCESS, add.getAsInt());
        assertFalse(Cuload.string(MemorySegment.ofAddress(calls.get())).isEmpty());
        check(cuLinkDestroy(out.get(JAVA_LONG, 0)));
        Garbage.awaitEnd(log);

        try (Arena arena = Arena.ofConfined()) {
            create.accept(filled(arena, 0));
        }
        assertThrows(IllegalStateException.class, add::getAsInt);
        check(cuLinkDestroy(out.get(JAVA_LONG, 0)));
    }
}
