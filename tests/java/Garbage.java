import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.ref.Reference;
import java.util.concurrent.locks.LockSupport;

final class Garbage {
    private Garbage() {}

    static void assertKept(Reference<?> reference) {
        System.gc();
        assertFalse(reference.refersTo(null), "it was not kept");
    }

    static void awaitEnd(Reference<?> reference) {
        for (int tries = 0; tries < 300 && !reference.refersTo(null); tries++) {
            LockSupport.parkNanos(tries == 0 ? 0 : 15_000_000);
            System.gc();
        }
        assertTrue(reference.refersTo(null), "it is still kept");
    }
}
