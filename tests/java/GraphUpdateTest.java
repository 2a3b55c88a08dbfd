import static cuload.Cuda.*;
import static cuload.Cuload.check;
import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import cuload.CUDA_HOST_NODE_PARAMS;
import cuload.CUgraphExecUpdateResultInfo;
import cuload.CUhostFn;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** After an update, giving a node something else releases exactly what the update gave it. */
class GraphUpdateTest extends StreamFixture {
    private final Random random = new Random(1);
    /** The callbacks of the graphs that update others, by number, and those that have run. */
    private final List<Reference<?>> callbacks = new ArrayList<>();
    private final Set<Integer> ran = ConcurrentHashMap.newKeySet();

    @ParameterizedTest
    @ValueSource(strings = {"whole", "child", "child alone"})
    void arenaMayCloseOnceItsCopyHasBeenReplaced(String how) {
        long first = capturedUpload(unownedPinned(Arena.global(), 1));
        long graph = how.equals("whole") ? first : parentOf(first);
        long node = nodesOf(how.equals("whole") ? graph : childOf(graph))[0];
        long executable = made(o -> cuGraphInstantiateWithFlags(o, graph, 0));
        try (Arena arena = Arena.ofConfined()) {
            long second = capturedUpload(unownedPinned(arena, 2));
            switch (how) {
                case "whole" -> update(executable, second);
                case "child" -> update(executable, parentOf(second));
                default -> check(cuGraphExecChildGraphNodeSetParams(executable, nodesOf(graph)[0], second));
            }
        }
        assertThrows(IllegalStateException.class, () -> cuGraphLaunch(executable, stream));
        check(cuGraphExecMemcpyNodeSetParams(executable, node, upload(unownedPinned(Arena.ofAuto(), 3)), context));
        check(cuGraphLaunch(executable, stream));
        assertUploaded(3);
        check(cuGraphExecDestroy(executable));
    }

    @Test
    void nodesOfRandomGraphsArePairedAsTheDriverPairsThem() {
        List<Reference<?>> replaced = new ArrayList<>();
        for (int round = 0; round < 60; round++) {
            List<List<Integer>> dependencies = randomDependencies();
            long graph = build(dependencies);
            long second = build(dependencies);
            long copy = round % 2 == 0 ? second : made(o -> cuGraphClone(o, second));
            if (copy != second) {
                check(cuGraphDestroy(second));
            }
            replaced.addAll(updateAndReplace(graph, copy, random.nextInt(dependencies.size())));
        }
        replaced.forEach(Garbage::awaitEnd);
    }

    /** A node that loses its dependent goes to the end of the driver's order, which nothing tells. */
    @Test
    void whatMayStillBeUsedIsKeptUntilEveryNodeThatCouldUseItHasBeenReplaced() {
        for (int count = 0; count <= 3; count++) {
            long graph = build(List.of(List.of(), List.of(), List.of()));
            long second = made(o -> cuGraphCreate(o, 0));
            long from = addHostNode(second);
            long to = addHostNode(second, from);
            addHostNode(second);
            check(cuGraphRemoveDependencies(second, handles(from), handles(to), NULL, 1));
            List<Reference<?>> replaced = updateAndReplace(graph, second, count);
            replaced.forEach(count == 3 ? Garbage::awaitEnd : Garbage::assertKept);
        }
    }

    /**
     * Updates an executable from the graph of the latest callbacks, destroys that, and replaces some
     * nodes. All the others must still run. Gives the callbacks that did not, and leaves the executable.
     */
    List<Reference<?>> updateAndReplace(long graph, long second, int count) {
        long executable = made(o -> cuGraphInstantiateWithFlags(o, graph, 0));
        update(executable, second);
        check(cuGraphDestroy(second));
        long[] nodes = nodesOf(graph);
        List<Integer> order = shuffled(nodes.length);
        for (int i : order.subList(0, count)) {
            hostParams(data -> {}, params -> check(cuGraphExecHostNodeSetParams(executable, nodes[i], params)));
        }
        ran.clear();
        check(cuGraphLaunch(executable, stream));
        finish();
        List<Reference<?>> replaced = IntStream.range(callbacks.size() - nodes.length, callbacks.size())
                .filter(number -> !ran.contains(number)).<Reference<?>>mapToObj(callbacks::get).toList();
        assertEquals(count, replaced.size());
        check(cuGraphDestroy(graph));
        return replaced;
    }

    /** A callback that notes that it has run. */
    CUhostFn numbered() {
        int number = callbacks.size();
        CUhostFn callback = data -> ran.add(number);
        callbacks.add(new WeakReference<>(callback));
        return callback;
    }

    private List<List<Integer>> randomDependencies() {
        List<List<Integer>> all = new ArrayList<>();
        for (int count = 2 + random.nextInt(7); all.size() < count; ) {
            all.add(shuffled(all.size()).subList(0, random.nextInt(Math.min(all.size(), 3) + 1)));
        }
        return all;
    }

    /** Adds the nodes in a random order, but for the sinks. */
    private long build(List<List<Integer>> dependencies) {
        long graph = made(o -> cuGraphCreate(o, 0));
        long[] nodes = new long[dependencies.size()];
        for (int i : shuffled(nodes.length)) {
            if (dependencies.stream().anyMatch(each -> each.contains(i))) {
                add(graph, dependencies, nodes, i);
            }
        }
        IntStream.range(0, nodes.length).forEach(i -> add(graph, dependencies, nodes, i));
        return graph;
    }

    private long add(long graph, List<List<Integer>> dependencies, long[] nodes, int index) {
        if (nodes[index] == 0) {
            var after = dependencies.get(index).stream().mapToLong(i -> add(graph, dependencies, nodes, i));
            nodes[index] = addHostNode(graph, after.toArray());
        }
        return nodes[index];
    }

    private long addHostNode(long graph, long... after) {
        hostParams(numbered(), params -> check(cuGraphAddHostNode(out, graph, handles(after), after.length, params)));
        return out.get(JAVA_LONG, 0);
    }

    private static void hostParams(CUhostFn callback, Consumer<MemorySegment> use) {
        try (Arena arena = Arena.ofConfined()) {
            use.accept(CUDA_HOST_NODE_PARAMS.allocate(arena).fn(CUhostFn.allocate(arena, callback)).segment());
        }
    }

    private static void update(long executable, long graph) {
        check(cuGraphExecUpdate(executable, graph, CUgraphExecUpdateResultInfo.allocate(Arena.ofAuto()).segment()));
    }

    private static MemorySegment handles(long... nodes) {
        return nodes.length == 0 ? NULL : Arena.ofAuto().allocateFrom(JAVA_LONG, nodes);
    }

    List<Integer> shuffled(int count) {
        List<Integer> numbers = new ArrayList<>(IntStream.range(0, count).boxed().toList());
        Collections.shuffle(numbers, random);
        return numbers;
    }
}
