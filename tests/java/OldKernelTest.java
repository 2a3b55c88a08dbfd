import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.lang.foreign.MemorySegment;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Over late_driver.c, as a driver that does not tell a kernel's parameters. */
class OldKernelTest extends KernelFixture {
    @ParameterizedTest
    @ValueSource(strings = {"plain", "cooperative", "configured", "node"})
    void argumentThatIsMissingIsZero(String how) {
        long kernel = load(sum("u32"));
        assertEquals(5, run(how, kernel, to().addInt(2).addLong(3).allocate(arena)));
        assertEquals(2, run(how, kernel, to().addInt(2).allocate(arena)));
        MemorySegment byHand = arena.allocate(ADDRESS, 3).fill((byte) -1).asSlice(0, 8);
        byHand.set(ADDRESS, 0, arena.allocateFrom(JAVA_LONG, onDevice));
        assertEquals(0, run(how, kernel, byHand));
    }
}
