import static cuload.Cuda.*;
import static cuload.Cuload.check;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertEquals;

import cuload.CUDA_MEMCPY3D;
import cuload.CUhostFn;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import java.util.function.ToIntFunction;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** A stream that can be held back, and memory to upload: on a GPU, or over late_driver.c. */
@SuppressWarnings("restricted")
abstract class StreamFixture {
    static final long SIZE = 4096;

    final MemorySegment out = Arena.global().allocate(8, 8);
    final AtomicLong calls = new AtomicLong();
    CompletableFuture<Void> gate = new CompletableFuture<>();
    long context;
    long stream;
    long onDevice;

    @BeforeEach
    void setUp() {
        check(cuInit(0));
        context = made(o -> cuDevicePrimaryCtxRetain(o, 0));
        check(cuCtxSetCurrent(context));
        stream = made(o -> cuStreamCreate(o, CU_STREAM_NON_BLOCKING));
        onDevice = made(o -> cuMemAlloc(o, SIZE));
        check(cuMemcpyHtoD(onDevice, filled(Arena.ofAuto(), 0), SIZE));
        // That copy may return once it is staged, and a non-blocking stream would not wait for it.
        check(cuStreamSynchronize(0));
    }

    @AfterEach
    void letTheStreamGo() {
        gate.complete(null);
    }

    long made(ToIntFunction<MemorySegment> call) {
        check(call.applyAsInt(out));
        return out.get(JAVA_LONG, 0);
    }

    static MemorySegment filled(Arena arena, int value) {
        return arena.allocate(SIZE, SIZE).fill((byte) value);
    }

    MemorySegment pinned(Arena arena) {
        long address = made(o -> cuMemAllocHost(o, SIZE));
        return MemorySegment.ofAddress(address).reinterpret(SIZE, arena, ended -> check(cuMemFreeHost(address)));
    }

    /** Each of these gives a reference that lasts only while something else keeps what was used. */
    static Reference<?> withMemory(int value, Consumer<MemorySegment> use) {
        MemorySegment memory = filled(Arena.ofAuto(), value);
        use.accept(memory);
        return new WeakReference<>(memory.scope());
    }

    Reference<?> withCallback(Consumer<MemorySegment> use) {
        CUhostFn callback = calls::addAndGet;
        try (Arena arena = Arena.ofConfined()) {
            use.accept(CUhostFn.allocate(arena, callback));
        }
        return new WeakReference<>(callback);
    }

    /** The memory is never freed, as a pool's would not be. */
    Reference<?> withPinned(int value, Consumer<MemorySegment> use) {
        MemorySegment memory = unownedPinned(Arena.ofAuto(), value);
        use.accept(memory);
        return new WeakReference<>(memory.scope());
    }

    MemorySegment unownedPinned(Arena arena, int value) {
        long address = made(o -> cuMemAllocHost(o, SIZE));
        return MemorySegment.ofAddress(address).reinterpret(SIZE, arena, null).fill((byte) value);
    }

    Reference<?> uploadFromAutomaticPinnedMemory() {
        return withPinned(2, memory -> {
            holdTheStream();
            check(cuMemcpyHtoDAsync(onDevice, memory, SIZE, stream));
        });
    }

    void holdTheStream() {
        var closed = gate = new CompletableFuture<Void>().orTimeout(5, TimeUnit.SECONDS);
        check(cuLaunchHostFunc(stream, CUhostFn.allocate(Arena.global(), data -> closed.join()), 0));
    }

    void delayTheStream() {
        check(cuLaunchHostFunc(stream, CUhostFn.allocate(Arena.global(), LockSupport::parkNanos), 50_000_000));
    }

    void finish() {
        gate.complete(null);
        gate.join(); // Throws if a call has waited for the stream.
        check(cuStreamSynchronize(stream));
    }

    void assertUploaded(int value) {
        finish();
        MemorySegment arrived = filled(Arena.ofAuto(), -1);
        check(cuMemcpyDtoH(arrived, onDevice, SIZE));
        assertEquals(-1, arrived.mismatch(filled(Arena.ofAuto(), value)), "it begins " + arrived.get(JAVA_BYTE, 0));
    }

    MemorySegment upload(MemorySegment source) {
        return CUDA_MEMCPY3D.allocate(Arena.ofAuto()).srcMemoryType(CU_MEMORYTYPE_HOST).srcHost(source)
                .dstMemoryType(CU_MEMORYTYPE_DEVICE).dstDevice(onDevice).WidthInBytes(SIZE).Height(1).Depth(1)
                .segment();
    }

    long capture(IntSupplier work) {
        check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        check(work.getAsInt());
        return made(o -> cuStreamEndCapture(stream, o));
    }

    long capturedUpload(MemorySegment source) {
        return capture(() -> cuMemcpyHtoDAsync(onDevice, source, SIZE, stream));
    }

    static long[] nodesOf(long graph) {
        MemorySegment count = Arena.ofAuto().allocate(JAVA_LONG);
        check(cuGraphGetNodes(graph, MemorySegment.NULL, count));
        MemorySegment nodes = Arena.ofAuto().allocate(JAVA_LONG, count.get(JAVA_LONG, 0));
        check(cuGraphGetNodes(graph, nodes, count));
        return nodes.toArray(JAVA_LONG);
    }

    /** A graph of one node, which has a copy of this graph. */
    long parentOf(long child) {
        long parent = made(o -> cuGraphCreate(o, 0));
        check(cuGraphAddChildGraphNode(out, parent, MemorySegment.NULL, 0, child));
        return parent;
    }

    long childOf(long parent) {
        return made(o -> cuGraphChildGraphNodeGetGraph(nodesOf(parent)[0], o));
    }

    long instantiateAndDestroy(long graph) {
        long executable = made(o -> cuGraphInstantiateWithFlags(o, graph, 0));
        check(cuGraphDestroy(graph));
        return executable;
    }

    void launchOnce(long graph) {
        long executable = instantiateAndDestroy(graph);
        check(cuGraphLaunch(executable, stream));
        check(cuGraphExecDestroy(executable));
        finish();
    }
}
