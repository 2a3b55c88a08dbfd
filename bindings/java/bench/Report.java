package bench;

import cuload.Cuload;
import cuload.Nvrtc;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/** Prints the driver's tables if its argument is the program of direct.c, and with no argument NVRTC's. */
public final class Report {
    private static final int ROUNDS = 2;
    private static final int FRESH_JVMS = 11;
    /** The bindings add some nanoseconds, which the noise of a longer call hides. */
    private static final double LONGEST_COMPARED_NS = 100;
    private static final List<String> COMPILER = List.of(
            "nvrtcVersion", "nvrtcGetPTXSize", "nvrtcGetPTX", "sizeThenPTX", "nvrtcGetLoweredName", "createAndDestroy");

    /** Nanoseconds for one call. */
    private record Times(double c, double cuload, double lwjgl) {
        Times least(Times other) {
            return new Times(Math.min(c, other.c), Math.min(cuload, other.cuload), Math.min(lwjgl, other.lwjgl));
        }

        String overheadRatio() {
            return c < LONGEST_COMPARED_NS ? "%.2f".formatted((cuload - c) / (lwjgl - c)) : "-";
        }
    }

    private Report() {}

    public static void main(String[] args) throws Exception {
        Path driver = Cuload.driverPath().orElse(null);
        if (driver == null) {
            System.out.println("Java is not timed: there is no driver (CULOAD_DRIVER can name one)");
            return;
        }
        List<String> flags = new ArrayList<>(List.of(
                "--enable-native-access=ALL-UNNAMED", "-Dorg.lwjgl.cuda.libname=" + driver));
        if (Runtime.version().feature() >= 23) {
            flags.add("--sun-misc-unsafe-memory-access=allow"); // Or LWJGL pays for a warning.
        }
        if (args.length > 0) {
            calls(args[0], flags);
            firstCalls(flags);
        } else {
            compiler(flags);
        }
    }

    private static void compiler(List<String> flags) throws RunnerException {
        Path nvrtc = Nvrtc.path().orElseThrow();
        String builtins = "libnvrtc-builtins.so." + releaseName(Nvrtc.version());
        flags.add("-Dorg.lwjgl.cuda.toolkit.path=" + nvrtc.getParent().getParent());
        flags.add("-Dorg.lwjgl.cuda.nvrtc.libname=" + nvrtc);
        flags.add("-Dorg.lwjgl.cuda.nvrtc-builtins.libname=" + nvrtc.resolveSibling(builtins));
        System.out.printf("%n%-24s %9s %9s %9s%n", "Java, ns a call", "cuload", "LWJGL", "ratio");
        for (String function : COMPILER) {
            double ours = Double.MAX_VALUE;
            double theirs = Double.MAX_VALUE;
            for (int round = 0; round < ROUNDS; round++) {
                ours = Math.min(ours, jmh(function + "_cuload", flags));
                theirs = Math.min(theirs, jmh(function + "_lwjgl", flags));
            }
            System.out.printf("%-24s %9.1f %9.1f %9.2f%n", function, ours, theirs, ours / theirs);
        }
    }

    /** 12040 as "12.4". */
    private static String releaseName(int release) {
        return release / 1000 + "." + release % 1000 / 10;
    }

    private static void calls(String direct, List<String> flags) throws Exception {
        System.out.printf("%-24s %9s %9s %9s %14s%n", "Java, ns a call", "C", "cuload", "LWJGL", "overhead ratio");
        Map<String, Times> least = new LinkedHashMap<>();
        for (int round = 0; round < ROUNDS; round++) {
            for (String line : output(List.of(direct))) {
                String[] nameAndTime = line.split(" ");
                String function = nameAndTime[0];
                double c = Double.parseDouble(nameAndTime[1]);
                Times times = new Times(c, jmh(function + "_cuload", flags), jmh(function + "_lwjgl", flags));
                least.merge(function, times, Times::least);
            }
        }
        least.forEach((function, times) -> System.out.printf("%-24s %9.1f %9.1f %9.1f %14s%n",
                function, times.c, times.cuload, times.lwjgl, times.overheadRatio()));
        System.out.printf("cuDriverGetVersion by a bare downcall: %.1f critical, %.1f ordinary%n",
                jmh("Floor.critical", flags), jmh("Floor.ordinary", flags));
    }

    private static double jmh(String benchmark, List<String> flags) throws RunnerException {
        var options = new OptionsBuilder().include(benchmark).verbosity(VerboseMode.SILENT)
                .mode(Mode.AverageTime).timeUnit(TimeUnit.NANOSECONDS).shouldFailOnError(true)
                .warmupIterations(6).warmupTime(TimeValue.milliseconds(50))
                .measurementIterations(20).measurementTime(TimeValue.milliseconds(5))
                .forks(1).jvmArgs(flags.toArray(String[]::new));
        return new Runner(options.build()).runSingle().getPrimaryResult().getStatistics().getMin();
    }

    private static void firstCalls(List<String> flags) throws Exception {
        List<List<String>> ours = new ArrayList<>();
        List<List<String>> theirs = new ArrayList<>();
        for (int i = 0; i < FRESH_JVMS; i++) {
            ours.add(freshJvm("cuload", flags));
            theirs.add(freshJvm("lwjgl", flags));
        }
        System.out.printf("%n%-24s %9s %9s %9s%n", "Java, ms in a fresh JVM", "cuload", "LWJGL", "ratio");
        List<String> rows = List.of("first call", "twenty functions");
        for (int row = 0; row < rows.size(); row++) {
            double cuload = medianMilliseconds(ours, row);
            double lwjgl = medianMilliseconds(theirs, row);
            System.out.printf("%-24s %9.1f %9.1f %9.2f%n", rows.get(row), cuload, lwjgl, cuload / lwjgl);
        }
    }

    private static List<String> freshJvm(String binding, List<String> flags) throws Exception {
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        var program = List.of("-cp", System.getProperty("java.class.path"), "bench.FirstCall", binding);
        return output(Stream.of(List.of(java), flags, program).flatMap(List::stream).toList());
    }

    private static double medianMilliseconds(List<List<String>> runs, int line) {
        long[] sorted = runs.stream().mapToLong(run -> Long.parseLong(run.get(line))).sorted().toArray();
        return sorted[sorted.length / 2] / 1e6;
    }

    private static List<String> output(List<String> command) throws IOException, InterruptedException {
        Process process = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        List<String> lines = process.inputReader().lines().toList();
        if (process.waitFor() != 0) {
            throw new IOException(command + " failed");
        }
        return lines;
    }
}
