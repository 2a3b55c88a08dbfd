package cuload;

/**
 * Whether short calls may be critical downcalls.
 *
 * <p>The JVM cannot stop a thread inside one, so a garbage collection waits for it, and all Java
 * code waits for the collection. If the call should block after all, on something that waits for
 * Java code, that is a deadlock. So there are none once the driver has a way to wait for Java.
 */
final class Critical {
    static volatile boolean forbidden;

    /** Whether the last critical call has returned. */
    private static volatile boolean over;

    private Critical() {}

    /** Not on a virtual thread, whose stack {@link #forbid} cannot see. */
    static boolean allowed() {
        return !forbidden && !Thread.currentThread().isVirtual();
    }

    /**
     * Returns once no thread is in a critical call or about to make one. Looking at their stacks
     * here spares each of those calls an atomic operation, which would cost all that it gains.
     */
    static void forbid() {
        forbidden = true;
        while (!over) {
            if (isAnyThreadInACall()) {
                Thread.yield();
            } else {
                over = true;
            }
        }
    }

    private static boolean isAnyThreadInACall() {
        for (StackTraceElement[] stack : Thread.getAllStackTraces().values()) {
            for (StackTraceElement frame : stack) {
                if (frame.getMethodName().equals("callCritical")
                        && frame.getClassName().equals(Entry.class.getName())) {
                    return true;
                }
            }
        }
        return false;
    }
}
