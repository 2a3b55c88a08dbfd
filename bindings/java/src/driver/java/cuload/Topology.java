package cuload;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * A snapshot of a graph's nodes and edges. It predicts how an update pairs the nodes with those of
 * another graph: first the sinks, in order, and then the dependencies of each pair, in order.
 */
final class Topology {
    /** The first CUDA version that pairs nodes in that way. */
    private static final int PAIRS_BY_EDGES = 12000;

    private final Map<Long, Node> nodes = new HashMap<>();
    /** Null if their order is not known. */
    private final List<Long> sinks;

    /** {@code index} is its place in the order they were added. */
    private record Node(long handle, int index, int type, List<Long> dependencies, List<Topology> inner) {}

    /** Each of our nodes takes the parameters of one of theirs. With one on each side, that is certain. */
    record Pair(List<Long> ours, List<Long> theirs) {}

    Topology(long graph) {
        long[] handles = Nodes.of(graph);
        for (long handle : handles) {
            int type = Nodes.typeOf(handle);
            Node node = new Node(handle, nodes.size(), type, new ArrayList<>(1), new ArrayList<>(0));
            for (long inner : Nodes.graphsIn(handle, type)) {
                node.inner.add(new Topology(inner));
            }
            nodes.put(handle, node);
        }
        Nodes.Edges edges = Nodes.edgesOf(graph);
        for (int i = 0; i < edges.to().length; i++) {
            nodes.get(edges.to()[i]).dependencies.add(edges.from()[i]);
        }
        // Only the node itself tells the order of several.
        for (Node node : nodes.values()) {
            if (node.dependencies.size() > 1) {
                node.dependencies.clear();
                for (long dependency : Nodes.dependenciesOf(node.handle)) {
                    node.dependencies.add(dependency);
                }
            }
        }
        sinks = Sinks.inOrder(Nodes.sinksAmong(handles, edges));
    }

    /** For an update of the whole graph. */
    List<Pair> pairsWith(long graph) {
        List<Pair> pairs = new ArrayList<>();
        pair(new Topology(graph), Cuload.driverVersion() < PAIRS_BY_EDGES, pairs);
        return pairs;
    }

    /** For an update of the child graph in one node. */
    List<Pair> pairsOfChild(long node, long graph) {
        List<Pair> pairs = new ArrayList<>();
        forAll(each -> {
            if (each.handle == node && !each.inner.isEmpty()) {
                each.inner.getFirst().pair(new Topology(graph), true, pairs);
            }
        });
        return pairs.isEmpty() ? List.of(new Pair(List.of(node), Nodes.allOf(graph))) : pairs;
    }

    /** With {@code mayGoByIndex}, the driver may instead pair nodes in the order they were added. */
    private void pair(Topology other, boolean mayGoByIndex, List<Pair> pairs) {
        Map<Node, Node> partners = partnersIn(other, mayGoByIndex);
        if (partners == null) {
            Map<Integer, Pair> byType = new HashMap<>();
            forAll(node -> pairOf(byType, node).ours.add(node.handle));
            other.forAll(node -> pairOf(byType, node).theirs.add(node.handle));
            pairs.addAll(byType.values());
            return;
        }
        partners.forEach((ours, theirs) -> {
            pairs.add(new Pair(List.of(ours.handle), List.of(theirs.handle)));
            for (int i = 0; i < ours.inner.size(); i++) {
                ours.inner.get(i).pair(theirs.inner.get(i), mayGoByIndex, pairs);
            }
        });
    }

    private static Pair pairOf(Map<Integer, Pair> byType, Node node) {
        return byType.computeIfAbsent(node.type, first -> new Pair(new ArrayList<>(), new ArrayList<>()));
    }

    /** Null if they are not certain. */
    private Map<Node, Node> partnersIn(Topology other, boolean mayGoByIndex) {
        if (sinks == null || other.sinks == null || nodes.size() != other.nodes.size()) {
            return null;
        }
        Map<Node, Node> partners = new IdentityHashMap<>();
        Deque<Pair> lists = new ArrayDeque<>(List.of(new Pair(sinks, other.sinks)));
        while (!lists.isEmpty()) {
            Pair next = lists.pop();
            if (next.ours.size() != next.theirs.size()) {
                return null;
            }
            for (int i = 0; i < next.ours.size(); i++) {
                Node ours = nodes.get(next.ours.get(i));
                Node theirs = other.nodes.get(next.theirs.get(i));
                Node before = partners.put(ours, theirs);
                boolean alike = ours.type == theirs.type && ours.inner.size() == theirs.inner.size();
                if (!alike || before != null && before != theirs || mayGoByIndex && ours.index != theirs.index) {
                    return null;
                }
                if (before == null) {
                    lists.push(new Pair(ours.dependencies, theirs.dependencies));
                }
            }
        }
        return partners;
    }

    private void forAll(Consumer<Node> action) {
        for (Node node : nodes.values()) {
            action.accept(node);
            node.inner.forEach(inner -> inner.forAll(action));
        }
    }
}
