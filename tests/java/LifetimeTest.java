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
import cuload.CUgraphExecUpdateResultInfo;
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
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import java.util.function.ToIntFunction;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What the device uses after a call has returned: on a GPU, or over late_driver.c. */
@SuppressWarnings("restricted")
class LifetimeTest {
    private static final long SIZE = 4096;

    private final MemorySegment out = Arena.global().allocate(8, 8);
    private final AtomicLong calls = new AtomicLong();
    private CompletableFuture<Void> gate = new CompletableFuture<>();
    private long context;
    private long stream;
    private long onDevice;

    @BeforeEach
    void setUp() {
        check(cuInit(0));
        context = made(o -> cuDevicePrimaryCtxRetain(o, 0));
        check(cuCtxSetCurrent(context));
        stream = made(o -> cuStreamCreate(o, CU_STREAM_NON_BLOCKING));
        onDevice = made(o -> cuMemAlloc(o, SIZE));
        check(cuMemcpyHtoD(onDevice, filled(Arena.ofAuto(), 0), SIZE));
    }

    @AfterEach
    void letTheStreamGo() {
        gate.complete(null);
    }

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

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void hostNodeRunsAtEveryLaunchUntilTheLastHasEnded(boolean captured) {
        long[] graph = {captured ? 0 : made(o -> cuGraphCreate(o, 0))};
        Reference<?> callback = withCallback(function -> {
            if (captured) {
                graph[0] = capture(() -> cuLaunchHostFunc(stream, function, 1));
            } else {
                var params = CUDA_HOST_NODE_PARAMS.allocate(Arena.ofAuto()).fn(function).userData(1);
                check(cuGraphAddHostNode(out, graph[0], NULL, 0, params.segment()));
            }
        });
        long executable = instantiateAndDestroy(graph[0]);
        check(cuGraphLaunch(executable, stream));
        finish();
        holdTheStream();
        check(cuGraphLaunch(executable, stream));
        check(cuGraphExecDestroy(executable));
        Garbage.assertKept(callback);
        finish();
        assertEquals(2, calls.get());
        Garbage.awaitEnd(callback);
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

    @ParameterizedTest
    @ValueSource(strings = {"captured", "cloned", "child", "updated"})
    void graphKeepsAutomaticMemoryUntilItIsDestroyed(String how) {
        long[] executable = {0};
        Reference<?> source = withPinned(1, memory -> executable[0] = executableThatUploads(memory, how));
        Garbage.assertKept(source);
        check(cuGraphLaunch(executable[0], stream));
        check(cuGraphExecDestroy(executable[0]));
        assertUploaded(1);
        Garbage.awaitEnd(source);
    }

    @ParameterizedTest
    @ValueSource(strings = {"captured", "cloned", "child", "updated"})
    void graphIsNotLaunchedOnceItsArenaHasClosed(String how) {
        long executable;
        try (Arena arena = Arena.ofConfined()) {
            executable = executableThatUploads(unownedPinned(arena, 1), how);
        }
        var thrown = assertThrows(IllegalStateException.class, () -> cuGraphLaunch(executable, stream));
        assertEquals("cuMemcpyHtoDAsync_v2: srcHost is in an arena that has been closed", thrown.getMessage());
        check(cuGraphExecDestroy(executable));
    }

    @Test
    void nodeKeepsWhatItWasLastGiven() {
        long graph = made(o -> cuGraphCreate(o, 0));
        Reference<?> first = withPinned(1, m -> check(cuGraphAddMemcpyNode(out, graph, NULL, 0, upload(m), context)));
        long node = out.get(JAVA_LONG, 0);
        Reference<?> second = withPinned(2, m -> check(cuGraphMemcpyNodeSetParams(node, upload(m))));
        Garbage.awaitEnd(first);

        try (Arena arena = Arena.ofConfined()) {
            MemorySegment readBack = CUDA_MEMCPY3D.allocate(arena).segment();
            check(cuGraphMemcpyNodeGetParams(node, readBack));
            check(cuGraphMemcpyNodeSetParams(node, readBack));
            check(cuGraphMemcpyNodeSetParams(node, CUDA_MEMCPY3D.allocate(arena).segment().copyFrom(readBack)));
        }
        Garbage.assertKept(second);

        long executable = made(o -> cuGraphInstantiateWithFlags(o, graph, 0));
        Reference<?> third =
                withPinned(3, m -> check(cuGraphExecMemcpyNodeSetParams(executable, node, upload(m), context)));
        check(cuGraphDestroyNode(node));
        Garbage.awaitEnd(second);
        Garbage.assertKept(third);
        check(cuGraphLaunch(executable, stream));
        assertUploaded(3);
        check(cuGraphExecDestroy(executable));
        check(cuGraphDestroy(graph));
        Garbage.awaitEnd(third);
    }

    @Test
    void copyThatIsReadBackFromANodeKeepsAndChecksItsSegment() {
        long graph = made(o -> cuGraphCreate(o, 0));
        Reference<?> source = withPinned(4, m -> check(cuGraphAddMemcpyNode(out, graph, NULL, 0, upload(m), context)));
        long node = out.get(JAVA_LONG, 0);
        long other = made(o -> cuGraphCreate(o, 0));
        try (Arena arena = Arena.ofConfined()) {
            var copy = CUDA_MEMCPY3D.allocate(arena);
            check(cuGraphMemcpyNodeGetParams(node, copy.segment()));
            check(cuGraphAddMemcpyNode(out, other, NULL, 0, copy.segment(), context));
            copy.WidthInBytes(SIZE + 1);
            assertThrows(IllegalArgumentException.class, () -> cuGraphMemcpyNodeSetParams(node, copy.segment()));
        }
        check(cuGraphDestroy(graph));
        Garbage.assertKept(source);
        launchOnce(other);
        assertUploaded(4);
        Garbage.awaitEnd(source);
    }

    @Test
    void callbackThatIsReadBackFromANodeOutlivesTheNode() {
        long graph = made(o -> cuGraphCreate(o, 0));
        Reference<?> callback = withCallback(function -> {
            var params = CUDA_HOST_NODE_PARAMS.allocate(Arena.ofAuto()).fn(function).userData(3);
            check(cuGraphAddHostNode(out, graph, NULL, 0, params.segment()));
        });
        long node = out.get(JAVA_LONG, 0);
        long other = made(o -> cuGraphCreate(o, 0));
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment params = CUDA_HOST_NODE_PARAMS.allocate(arena).segment();
            check(cuGraphHostNodeGetParams(node, params));
            check(cuGraphDestroy(graph));
            check(cuGraphAddHostNode(out, other, NULL, 0, params));
        }
        launchOnce(other);
        assertEquals(3, calls.get());
        Garbage.awaitEnd(callback);
    }

    @Test
    void capturedCopyOfNothingLeavesTheOtherNodesAlone() {
        MemorySegment unused = unownedPinned(Arena.ofAuto(), 9);
        IntSupplier copyNothing = () -> cuMemcpyHtoDAsync(onDevice, unused, 0, stream);
        long[] graph = {0};
        Reference<?> source = withPinned(5, memory -> graph[0] = capture(() -> {
            check(copyNothing.getAsInt());
            check(cuMemcpyHtoDAsync(onDevice, memory, SIZE, stream));
            return copyNothing.getAsInt();
        }));
        Garbage.assertKept(source);
        launchOnce(graph[0]);
        assertUploaded(5);
    }

    @Test
    void captureThatFailsKeepsNothing() {
        check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        Reference<?> source = withMemory(1, memory -> check(cuMemcpyHtoDAsync(onDevice, memory, SIZE, stream)));
        assertNotEquals(CUDA_SUCCESS, cuStreamSynchronize(stream));
        assertNotEquals(CUDA_SUCCESS, cuStreamEndCapture(stream, out));
        Garbage.awaitEnd(source);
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

    private long made(ToIntFunction<MemorySegment> call) {
        check(call.applyAsInt(out));
        return out.get(JAVA_LONG, 0);
    }

    private static MemorySegment filled(Arena arena, int value) {
        return arena.allocate(SIZE, SIZE).fill((byte) value);
    }

    private MemorySegment pinned(Arena arena) {
        long address = made(o -> cuMemAllocHost(o, SIZE));
        return MemorySegment.ofAddress(address).reinterpret(SIZE, arena, ended -> check(cuMemFreeHost(address)));
    }

    /** Each of these gives a reference that lasts only while something else keeps what was used. */
    private static Reference<?> withMemory(int value, Consumer<MemorySegment> use) {
        MemorySegment memory = filled(Arena.ofAuto(), value);
        use.accept(memory);
        return new WeakReference<>(memory.scope());
    }

    private Reference<?> withCallback(Consumer<MemorySegment> use) {
        CUhostFn callback = calls::addAndGet;
        try (Arena arena = Arena.ofConfined()) {
            use.accept(CUhostFn.allocate(arena, callback));
        }
        return new WeakReference<>(callback);
    }

    /** The memory is never freed, as a pool's would not be. */
    private Reference<?> withPinned(int value, Consumer<MemorySegment> use) {
        MemorySegment memory = unownedPinned(Arena.ofAuto(), value);
        use.accept(memory);
        return new WeakReference<>(memory.scope());
    }

    private MemorySegment unownedPinned(Arena arena, int value) {
        long address = made(o -> cuMemAllocHost(o, SIZE));
        return MemorySegment.ofAddress(address).reinterpret(SIZE, arena, null).fill((byte) value);
    }

    private Reference<?> uploadFromAutomaticPinnedMemory() {
        return withPinned(2, memory -> {
            holdTheStream();
            check(cuMemcpyHtoDAsync(onDevice, memory, SIZE, stream));
        });
    }

    private void holdTheStream() {
        var closed = gate = new CompletableFuture<Void>().orTimeout(5, TimeUnit.SECONDS);
        check(cuLaunchHostFunc(stream, CUhostFn.allocate(Arena.global(), data -> closed.join()), 0));
    }

    private void delayTheStream() {
        check(cuLaunchHostFunc(stream, CUhostFn.allocate(Arena.global(), LockSupport::parkNanos), 50_000_000));
    }

    private void finish() {
        gate.complete(null);
        gate.join(); // Throws if a call has waited for the stream.
        check(cuStreamSynchronize(stream));
    }

    private void assertUploaded(int value) {
        finish();
        MemorySegment arrived = filled(Arena.ofAuto(), -1);
        check(cuMemcpyDtoH(arrived, onDevice, SIZE));
        assertEquals(-1, arrived.mismatch(filled(Arena.ofAuto(), value)));
    }

    private MemorySegment upload(MemorySegment source) {
        return CUDA_MEMCPY3D.allocate(Arena.ofAuto()).srcMemoryType(CU_MEMORYTYPE_HOST).srcHost(source)
                .dstMemoryType(CU_MEMORYTYPE_DEVICE).dstDevice(onDevice).WidthInBytes(SIZE).Height(1).Depth(1)
                .segment();
    }

    private long capture(IntSupplier work) {
        check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        check(work.getAsInt());
        return made(o -> cuStreamEndCapture(stream, o));
    }

    private long capturedUpload(MemorySegment source) {
        return capture(() -> cuMemcpyHtoDAsync(onDevice, source, SIZE, stream));
    }

    private long instantiateAndDestroy(long graph) {
        long executable = made(o -> cuGraphInstantiateWithFlags(o, graph, 0));
        check(cuGraphDestroy(graph));
        return executable;
    }

    private void launchOnce(long graph) {
        long executable = instantiateAndDestroy(graph);
        check(cuGraphLaunch(executable, stream));
        check(cuGraphExecDestroy(executable));
        finish();
    }

    private long executableThatUploads(MemorySegment source, String how) {
        long graph = capturedUpload(source);
        long executable = switch (how) {
            case "captured" -> made(o -> cuGraphInstantiateWithFlags(o, graph, 0));
            case "cloned" -> instantiateAndDestroy(made(o -> cuGraphClone(o, graph)));
            case "child" -> {
                long parent = made(o -> cuGraphCreate(o, 0));
                check(cuGraphAddChildGraphNode(out, parent, NULL, 0, graph));
                yield instantiateAndDestroy(parent);
            }
            default -> {
                long other = instantiateAndDestroy(capturedUpload(unownedPinned(Arena.global(), 9)));
                check(cuGraphExecUpdate(other, graph, CUgraphExecUpdateResultInfo.allocate(Arena.ofAuto()).segment()));
                yield other;
            }
        };
        check(cuGraphDestroy(graph));
        return executable;
    }
}
