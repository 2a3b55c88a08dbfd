import static cuload.Cuda.*;
import static cuload.Cuload.check;
import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import cuload.CUDA_BATCH_MEM_OP_NODE_PARAMS;
import cuload.CUDA_HOST_NODE_PARAMS;
import cuload.CUDA_MEMCPY3D;
import cuload.CUgraphExecUpdateResultInfo;
import cuload.CUgraphNodeParams;
import cuload.CUstreamBatchMemOpParams;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What a graph uses, for as long as anything can launch it. */
class GraphLifetimeTest extends StreamFixture {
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

    @ParameterizedTest
    @CsvSource({"true,added", "true,captured", "true,child", "true,cloned child", "false,child", "false,cloned child"})
    void copyThatIsReadBackHasItsSizeWhereverItCameFrom(boolean global, String how) {
        MemorySegment source = unownedPinned(global ? Arena.global() : Arena.ofAuto(), 1).asSlice(0, SIZE - 1);
        MemorySegment half = new CUDA_MEMCPY3D(upload(source)).WidthInBytes(SIZE / 2).segment();
        boolean captured = how.equals("captured");
        long first = captured ? capture(() -> cuMemcpy3DAsync(half, stream)) : made(o -> cuGraphCreate(o, 0));
        if (!captured) {
            check(cuGraphAddMemcpyNode(out, first, NULL, 0, half, context));
        }
        long graph = switch (how) {
            case "child" -> childOf(parentOf(first));
            case "cloned child" -> childOf(made(o -> cuGraphClone(o, parentOf(first))));
            default -> first;
        };
        long node = nodesOf(graph)[0];
        var copy = CUDA_MEMCPY3D.allocate(Arena.ofAuto());
        check(cuGraphMemcpyNodeGetParams(node, copy.segment()));
        assertEquals(SIZE - 1, copy.srcHost().byteSize());
        check(cuGraphMemcpyNodeSetParams(node, copy.WidthInBytes(SIZE - 1).srcPitch(0).dstPitch(0).segment()));
        copy.WidthInBytes(SIZE);
        assertThrows(IllegalArgumentException.class, () -> cuGraphMemcpyNodeSetParams(node, copy.segment()));
    }

    @Test
    void nodeOfAChildGraphKeepsWhatItWasLastGiven() {
        long[] parent = {0};
        Reference<?> first = withPinned(1, memory -> {
            long child = capturedUpload(memory);
            parent[0] = parentOf(child);
            check(cuGraphDestroy(child));
        });
        Garbage.assertKept(first);
        long inner = nodesOf(childOf(parent[0]))[0];
        Reference<?> second = withPinned(2, memory -> check(cuGraphMemcpyNodeSetParams(inner, upload(memory))));
        Garbage.awaitEnd(first);
        launchOnce(parent[0]);
        assertUploaded(2);
        Garbage.awaitEnd(second);
    }

    @Test
    void childGraphThatIsReplacedKeepsNothing() {
        Assumptions.assumeTrue(has("cuGraphNodeSetParams"), "needs a driver of CUDA 12.2");
        long parent = parentOf(capturedUpload(unownedPinned(Arena.global(), 9)));
        Consumer<MemorySegment> replace = memory -> {
            var params = CUgraphNodeParams.allocate(Arena.ofAuto()).type(CU_GRAPH_NODE_TYPE_GRAPH);
            params.graph().graph(capturedUpload(memory));
            check(cuGraphNodeSetParams(nodesOf(parent)[0], params.segment()));
            check(cuGraphDestroy(params.graph().graph()));
        };
        Reference<?> first = withPinned(1, replace);
        Reference<?> second = withPinned(2, replace);
        Garbage.awaitEnd(first);
        Garbage.assertKept(second);
        launchOnce(parent);
        assertUploaded(2);
    }

    @Test
    void arrayThatIsReadBackHasItsSize() {
        MemorySegment operations = CUstreamBatchMemOpParams.allocateArray(Arena.ofAuto(), 1);
        CUstreamBatchMemOpParams.at(operations, 0).writeValue()
                .operation(CU_STREAM_MEM_OP_WRITE_VALUE_32).address(onDevice).value(7);
        var params = CUDA_BATCH_MEM_OP_NODE_PARAMS.allocate(Arena.ofAuto());
        params.ctx(context).count(1).paramArray(operations);
        long graph = made(o -> cuGraphCreate(o, 0));
        long node = made(o -> cuGraphAddBatchMemOpNode(o, graph, NULL, 0, params.segment()));
        var back = CUDA_BATCH_MEM_OP_NODE_PARAMS.allocate(Arena.ofAuto());
        check(cuGraphBatchMemOpNodeGetParams(node, back.segment()));
        back.count(2);
        assertThrows(IllegalArgumentException.class, () -> cuGraphBatchMemOpNodeSetParams(node, back.segment()));
        check(cuGraphDestroy(graph));
        assertEquals(7, CUstreamBatchMemOpParams.at(back.paramArray(), 0).writeValue().value());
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

    private long executableThatUploads(MemorySegment source, String how) {
        long graph = capturedUpload(source);
        long executable = switch (how) {
            case "captured" -> made(o -> cuGraphInstantiateWithFlags(o, graph, 0));
            case "cloned" -> instantiateAndDestroy(made(o -> cuGraphClone(o, graph)));
            case "child" -> instantiateAndDestroy(parentOf(graph));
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
