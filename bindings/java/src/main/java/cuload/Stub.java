package cuload;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * A function pointer that leads to a Java object, for as long as anything retains it. The code
 * behind the pointer is then reused and never freed, since a thread may still be on its way out.
 */
@SuppressWarnings("restricted")
final class Stub implements Kept {
    private static final Map<Long, Code> BY_ADDRESS = new ConcurrentHashMap<>();
    private static final Map<Class<?>, Queue<Code>> IDLE = new ConcurrentHashMap<>();

    private final AtomicInteger references = new AtomicInteger(1);
    private final Code code;
    private final boolean once;
    private volatile Object target;

    private Stub(Code code, Object target, boolean once) {
        this.code = code;
        this.target = target;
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
        return new Stub(Code.take(code.type, code.method, code.descriptor), target, true);
    }

    @Override
    public long address() {
        return code.address;
    }

    @Override
    public MemorySegment segment() {
        retain();
        return MemorySegment.ofAddress(code.address).reinterpret(Arena.ofAuto(), unused -> release());
    }

    @Override
    public boolean covers(long address) {
        return address == code.address;
    }

    @Override
    public void retain() {
        if (references.getAndUpdate(count -> count == 0 ? 0 : count + 1) == 0) {
            throw new IllegalStateException("a callback ended while it was being passed to the driver");
        }
    }

    @Override
    public void release() {
        if (references.decrementAndGet() == 0) {
            target = null;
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
            Object target = current.target;
            if (current.once) {
                current.release();
            }
            return target;
        }
    }
}
