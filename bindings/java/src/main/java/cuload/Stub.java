package cuload;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * A function pointer that leads to a Java object, for as long as anything retains it. The code
 * behind the pointer is then reused and never freed, since a thread may still be on its way out.
 */
@SuppressWarnings("restricted")
final class Stub implements Kept {
    private static final Map<Long, Code> BY_ADDRESS = new ConcurrentHashMap<>();
    private static final Map<Class<?>, Queue<Code>> IDLE = new ConcurrentHashMap<>();

    private final Code code;
    private final boolean once;
    private final WeakReference<Object> target;

    private int references = 1;
    /** Weak references keep the code from being reused. They do not keep the object: a {@link Keeper} does. */
    private int weakReferences;
    /** The target while there are references. */
    private Object kept;

    private Stub(Code code, Object target, boolean once) {
        this.code = code;
        this.target = new WeakReference<>(target);
        this.kept = target;
        this.once = once;
        code.stub = this;
    }

    /** Calls {@code method} of an object of the interface {@code type}. The caller has retained it. */
    static Stub of(Class<?> type, String method, FunctionDescriptor descriptor, Object target) {
        return new Stub(Code.take(type, method, descriptor), target, false);
    }

    /** The stub that has this address, or null. */
    static Stub at(long address) {
        Code code = BY_ADDRESS.get(address);
        return code == null ? null : code.stub;
    }

    /** Another pointer to the same object, which releases itself when it is called. */
    Stub once() {
        return new Stub(Code.take(code.type, code.method, code.descriptor), target.get(), true);
    }

    boolean isA(Class<?> type) {
        return code.type == type;
    }

    /** For a pointer from {@link #once}: whether it has been called. */
    boolean hasEnded() {
        return code.stub != this;
    }

    /** Lets go of the object, though not of the code, which the driver may be about to call. */
    synchronized void abandon() {
        kept = null;
    }

    /** Keeps the code, and not the object, until this segment's arena ends. */
    synchronized void reserveFor(MemorySegment lifetime) {
        requireTarget("a callback");
        Arenas.onEnd(lifetime, this::releaseWeakly);
        weakReferences++;
    }

    void requireTarget(String what) {
        if (hasEnded() || target.refersTo(null)) {
            throw new IllegalStateException(what + " has ended: keep its segment reachable, not only its address");
        }
    }

    @Override
    public long address() {
        return code.address;
    }

    @Override
    public MemorySegment segment() {
        Object alive = target.get();
        MemorySegment pointer = MemorySegment.ofAddress(code.address).reinterpret(Arena.ofAuto(), null);
        reserveFor(pointer);
        MemorySegment keeping = Keeper.give(pointer);
        Keeper.of(keeping).kept.put(code.address, alive);
        return keeping;
    }

    @Override
    public boolean covers(long address) {
        return address == code.address;
    }

    @Override
    public synchronized void retain() {
        Object alive = target.get();
        requireTarget("a callback that was being passed to the driver");
        kept = alive;
        references++;
    }

    /** Releasing a pointer from {@link #once} again does nothing. */
    @Override
    public synchronized void release() {
        if (references > 0 && --references == 0) {
            kept = null;
            endIfUnused();
        }
    }

    private synchronized void releaseWeakly() {
        weakReferences--;
        endIfUnused();
    }

    private void endIfUnused() {
        if (references == 0 && weakReferences == 0) {
            code.stub = null;
            IDLE.get(code.type).add(code);
        }
    }

    private static final class Code {
        final Class<?> type;
        final String method;
        final FunctionDescriptor descriptor;
        long address;
        volatile Stub stub;

        private Code(Class<?> type, String method, FunctionDescriptor descriptor) {
            this.type = type;
            this.method = method;
            this.descriptor = descriptor;
        }

        static Code take(Class<?> type, String method, FunctionDescriptor descriptor) {
            Code code = IDLE.computeIfAbsent(type, first -> new ConcurrentLinkedQueue<>()).poll();
            if (code == null) {
                code = new Code(type, method, descriptor);
                code.address = Linker.nativeLinker().upcallStub(code.handle(), descriptor, Arena.global()).address();
                BY_ADDRESS.put(code.address, code);
            }
            return code;
        }

        private MethodHandle handle() {
            try {
                var lookup = MethodHandles.lookup();
                MethodHandle invoke = lookup.findVirtual(type, method, descriptor.toMethodType());
                MethodHandle enter = lookup.unreflect(Code.class.getDeclaredMethod("enter")).bindTo(this);
                MethodHandle call = MethodHandles.foldArguments(invoke, enter.asType(MethodType.methodType(type)));
                // Only a bare address can be called late, and even that should not end the JVM.
                MethodHandle nothing =
                        MethodHandles.empty(call.type().insertParameterTypes(0, NullPointerException.class));
                return MethodHandles.catchException(call, NullPointerException.class, nothing);
            } catch (ReflectiveOperationException impossible) {
                throw new AssertionError(impossible);
            }
        }

        /** The object that a call is for. */
        Object enter() {
            Stub current = stub;
            Object target = current.target.get();
            if (current.once) {
                current.release();
            }
            return target;
        }
    }
}
