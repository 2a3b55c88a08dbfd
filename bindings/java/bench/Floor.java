package bench;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import cuload.Cuload;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import org.openjdk.jmh.annotations.Benchmark;

/** The least that any binding can cost: cuDriverGetVersion by a bare downcall into the driver. */
@SuppressWarnings("restricted")
public class Floor {
    private static final long OUT = Arena.global().allocate(JAVA_INT).address();
    private static final MethodHandle CRITICAL = link(Linker.Option.critical(false));
    private static final MethodHandle ORDINARY = link();

    @Benchmark
    public int critical() throws Throwable {
        return (int) CRITICAL.invokeExact(OUT);
    }

    @Benchmark
    public int ordinary() throws Throwable {
        return (int) ORDINARY.invokeExact(OUT);
    }

    private static MethodHandle link(Linker.Option... options) {
        var driver = SymbolLookup.libraryLookup(Cuload.driverPath().orElseThrow(), Arena.global());
        return Linker.nativeLinker().downcallHandle(
                driver.find("cuDriverGetVersion").orElseThrow(), FunctionDescriptor.of(JAVA_INT, JAVA_LONG), options);
    }
}
