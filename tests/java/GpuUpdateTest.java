import static cuload.Cuda.*;
import static cuload.Cuload.check;

import cuload.CUhostFn;
import java.lang.foreign.Arena;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** The tests of updates, and those that need more of a driver than late_driver.c has. */
class GpuUpdateTest extends GraphUpdateTest {
    private static final int BRANCHES = 4;

    @Test
    void branchesOfCapturesArePairedInTheOrderTheyWereJoined() {
        List<Reference<?>> replaced = new ArrayList<>();
        for (int round = 0; round < 20; round++) {
            replaced.addAll(updateAndReplace(capturedBranches(), capturedBranches(), round % BRANCHES));
        }
        replaced.forEach(Garbage::awaitEnd);
    }

    @Test
    void copyOfAGraphHasItsNodesInTheSameOrderAfterOneWasDestroyed() {
        long graph = capturedBranches();
        check(cuGraphDestroyNode(nodesOf(graph)[0]));
        long source = capturedBranches();
        check(cuGraphDestroyNode(nodesOf(source)[0]));
        long copy = made(o -> cuGraphClone(o, source));
        check(cuGraphDestroy(source));
        updateAndReplace(graph, copy, 2).forEach(Garbage::awaitEnd);
    }

    private long capturedBranches() {
        long event = made(o -> cuEventCreate(o, CU_EVENT_DISABLE_TIMING));
        long[] branches =
                LongStream.range(0, BRANCHES).map(i -> made(o -> cuStreamCreate(o, CU_STREAM_NON_BLOCKING))).toArray();
        return capture(() -> {
            check(cuEventRecord(event, stream));
            for (long branch : branches) {
                check(cuStreamWaitEvent(branch, event, 0));
                try (Arena arena = Arena.ofConfined()) {
                    check(cuLaunchHostFunc(branch, CUhostFn.allocate(arena, numbered()), 0));
                }
            }
            for (int i : shuffled(BRANCHES)) {
                check(cuEventRecord(event, branches[i]));
                check(cuStreamWaitEvent(stream, event, 0));
            }
            return CUDA_SUCCESS;
        });
    }
}
