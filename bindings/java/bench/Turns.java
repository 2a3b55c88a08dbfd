package bench;

import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.util.Arrays;
import java.util.function.IntToDoubleFunction;

/**
 * Times rivals in short turns on one thread, since a machine's speed drifts by more than they differ.
 * Each has several copies of the loop, since the address of its code can cost a cycle. The JVM needs
 * -Xbatch, so that every loop is compiled before the first turn.
 */
final class Turns {
    private static final int COPIES = 4;
    private static final int ROUNDS = 101;
    private static final int CALLS_TO_COMPILE = 20_000;
    private static final double TURN_NS = 200_000;

    private Turns() {}

    /** Prints the name, and the median nanoseconds of each rival. */
    static void time(String name, Runnable cuload, Runnable lwjgl) {
        IntToDoubleFunction[] ours = loopsOf(cuload);
        IntToDoubleFunction[] theirs = loopsOf(lwjgl);
        int count = (int) Math.ceil(TURN_NS / theirs[0].applyAsDouble(1000));
        double[] ourTimes = new double[ROUNDS];
        double[] theirTimes = new double[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            for (int copy = 0; copy < COPIES; copy++) {
                ourTimes[round] += ours[copy].applyAsDouble(count) / COPIES;
                theirTimes[round] += theirs[copy].applyAsDouble(count) / COPIES;
            }
        }
        System.out.println(name + " " + median(ourTimes) + " " + median(theirTimes));
    }

    static double median(double[] values) {
        return Arrays.stream(values).sorted().toArray()[values.length / 2];
    }

    private static IntToDoubleFunction[] loopsOf(Runnable call) {
        IntToDoubleFunction[] loops = new IntToDoubleFunction[COPIES];
        for (int copy = 0; copy < COPIES; copy++) {
            loops[copy] = newLoop(call);
            for (int i = 0; i < CALLS_TO_COMPILE; i++) {
                loops[copy].applyAsDouble(2);
            }
        }
        return loops;
    }

    /** With a class of its own, the JIT compiles the call into the loop, as it would in a program. */
    private static IntToDoubleFunction newLoop(Runnable call) {
        try (InputStream file = Turns.class.getResourceAsStream("Turns$Loop.class")) {
            Class<?> copy = MethodHandles.lookup().defineHiddenClass(file.readAllBytes(), true).lookupClass();
            return (IntToDoubleFunction) copy.getDeclaredConstructor(Runnable.class).newInstance(call);
        } catch (IOException | ReflectiveOperationException failure) {
            throw new IllegalStateException(failure);
        }
    }

    /** Gives the nanoseconds for one of so many calls. */
    static final class Loop implements IntToDoubleFunction {
        private final Runnable call;

        Loop(Runnable call) {
            this.call = call;
        }

        @Override
        public double applyAsDouble(int count) {
            long start = System.nanoTime();
            for (int i = 0; i < count; i++) {
                call.run();
            }
            return (double) (System.nanoTime() - start) / count;
        }
    }
}
