import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import cuload.Cuload;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/** Reaches the driver where cuload cannot see it. */
@SuppressWarnings("restricted")
final class OtherBinding {
    private OtherBinding() {}

    static int call(String symbol, long a, long b, long c) throws Throwable {
        var driver = SymbolLookup.libraryLookup(Cuload.driverPath().orElseThrow(), Arena.global());
        var descriptor = FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG);
        var function = Linker.nativeLinker().downcallHandle(driver.find(symbol).orElseThrow(), descriptor);
        return (int) function.invokeExact(a, b, c);
    }

    /** The address of a function that ignores its arguments. */
    static long callback(Runnable code) throws ReflectiveOperationException {
        var run = MethodHandles.lookup().findVirtual(Runnable.class, "run", MethodType.methodType(void.class));
        var stub = Linker.nativeLinker().upcallStub(run.bindTo(code), FunctionDescriptor.ofVoid(), Arena.global());
        return stub.address();
    }
}
