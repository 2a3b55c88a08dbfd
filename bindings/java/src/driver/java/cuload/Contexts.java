package cuload;

import static cuload.Cuda.CUDA_SUCCESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;

/** Calls that can end a context, and with it the work, captures and objects in it. */
final class Contexts {
    private static final Entry CURRENT = Driver.entry("cuCtxGetCurrent");
    private static final Entry OF_STREAM = Driver.entry("cuStreamGetCtx");
    private static final Entry OF_GREEN = Driver.entry("cuCtxFromGreenCtx");
    private static final Entry PRIMARY_STATE = Driver.entry("cuDevicePrimaryCtxGetState");
    private static final Entry RETAIN_PRIMARY = Driver.entry("cuDevicePrimaryCtxRetain");
    private static final Entry RELEASE_PRIMARY = Driver.entry("cuDevicePrimaryCtxRelease_v2");

    /** The primary context of each device, noted when the program retains it: after a fault, retaining fails. */
    private static final Map<Integer, Long> PRIMARY = new ConcurrentHashMap<>();
    /** The device of each green context, which is part of that device's primary context. */
    private static final Map<Long, Integer> GREEN = new ConcurrentHashMap<>();

    private Contexts() {}

    static long current() {
        MemorySegment out = Scratch.zeroed();
        Driver.call(CURRENT, out.address(), 0);
        return out.get(JAVA_LONG, 0);
    }

    static long ofStream(long stream) {
        return Driver.ask(OF_STREAM, stream);
    }

    /** For a call that makes a context current, which the driver does for the native thread. */
    static void requirePlatformThread(String function) {
        if (Thread.currentThread().isVirtual()) {
            throw new WrongThreadException(function + ": a virtual thread would lose its context, and find"
                    + " another's, whenever it blocks: use a platform thread");
        }
    }

    /** For an object that ends with the current context. */
    static void createsInCurrent(Call call, String type, MemorySegment handleOut) {
        Owners.createsIn(call, type, handleOut, Contexts::current);
    }

    static int retained(int result, MemorySegment contextOut, int device) {
        if (result == CUDA_SUCCESS) {
            PRIMARY.put(device, contextOut.get(JAVA_LONG_UNALIGNED, 0));
        }
        return result;
    }

    static void createsGreen(Call call, MemorySegment greenOut, int device) {
        call.onSuccess(() -> GREEN.put(ofGreen(greenOut.get(JAVA_LONG_UNALIGNED, 0)), device));
    }

    static void destroys(Call call, long context) {
        mayEnd(call, List.of(context), () -> true);
    }

    /** The context is current, and the last detachment pops it. */
    static void detaches(Call call, long context) {
        mayEnd(call, List.of(context), () -> current() != context);
    }

    static void releases(Call call, int device) {
        mayEnd(call, List.of(primaryOf(device)), () -> !isActive(device));
    }

    static void resets(Call call, int device) {
        List<Long> contexts = new ArrayList<>(List.of(primaryOf(device)));
        GREEN.forEach((green, its) -> {
            if (its == device) {
                contexts.add(green);
            }
        });
        mayEnd(call, contexts, () -> true);
    }

    /** A green context's host functions still run afterwards, and its objects belong to the primary context. */
    static void destroysGreen(Call call, long green) {
        long context = ofGreen(green);
        Runnable captures = Captures.endingWith(context);
        GREEN.remove(context);
        mayEnd(call, List.of(context), () -> false);
        call.onSuccess(captures);
    }

    /** Finds what to release before the call, since afterwards another thread may be given the same handles. */
    private static void mayEnd(Call call, List<Long> contexts, BooleanSupplier haveEnded) {
        List<Runnable> endings = new ArrayList<>();
        for (long context : contexts) {
            endings.add(InFlight.drain(context));
            endings.add(Captures.endingWith(context));
            endings.add(Owners.endingWith(context));
        }
        Kernels.forget();
        call.onSuccess(() -> {
            if (haveEnded.getAsBoolean()) {
                endings.forEach(Runnable::run);
            }
            Registrations.forgetEnded();
        });
    }

    private static long ofGreen(long green) {
        MemorySegment out = Scratch.zeroed();
        Driver.call(OF_GREEN, out.address(), green);
        return out.get(JAVA_LONG, 0);
    }

    private static boolean isActive(int device) {
        MemorySegment out = Scratch.zeroed();
        long unusedFlags = out.address() + Long.BYTES;
        PRIMARY_STATE.callQuietly(device, unusedFlags, out.address(), 0);
        return out.get(JAVA_INT, 0) != 0;
    }

    /** 0 if it is not active. */
    private static long primaryOf(int device) {
        if (!isActive(device)) {
            return 0;
        }
        if (PRIMARY.containsKey(device)) {
            return PRIMARY.get(device);
        }
        MemorySegment out = Scratch.zeroed();
        if (Driver.call(RETAIN_PRIMARY, out.address(), device) == CUDA_SUCCESS) {
            Driver.call(RELEASE_PRIMARY, device, 0);
        }
        return out.get(JAVA_LONG, 0);
    }
}
