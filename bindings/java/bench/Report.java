package bench;

import cuload.Cuload;
import cuload.Nvrtc;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToDoubleFunction;
import java.util.stream.Stream;

/** Prints the tables of the library that its argument names: driver or nvrtc. */
public final class Report {
    private static final int TIMED_JVMS = 5;
    private static final int FRESH_JVMS = 11;
    private static final String HEADING = "%n%-24s %9s %9s %9s%n";
    private static final String ROW = "%-24s %9.1f %9.1f %9.2f%n";

    /** A line that {@link Turns} has printed. */
    private record Times(String name, double cuload, double lwjgl) {
        static Times parse(String line) {
            String[] words = line.split(" ");
            return new Times(words[0], Double.parseDouble(words[1]), Double.parseDouble(words[2]));
        }

        double ratio() {
            return cuload / lwjgl;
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
        if (args[0].equals("driver")) {
            calls("bench.Calls", flags);
            firstCalls(flags);
        } else {
            flags.addAll(placesOfNvrtc());
            calls("bench.Compiler", flags);
        }
    }

    private static List<String> placesOfNvrtc() {
        Path nvrtc = Nvrtc.path().orElseThrow();
        String builtins = "libnvrtc-builtins.so." + releaseName(Nvrtc.version());
        return List.of(
                "-Dorg.lwjgl.cuda.toolkit.path=" + nvrtc.getParent().getParent(),
                "-Dorg.lwjgl.cuda.nvrtc.libname=" + nvrtc,
                "-Dorg.lwjgl.cuda.nvrtc-builtins.libname=" + nvrtc.resolveSibling(builtins));
    }

    /** 12040 as "12.4". */
    private static String releaseName(int release) {
        return release / 1000 + "." + release % 1000 / 10;
    }

    private static void calls(String program, List<String> flags) throws Exception {
        List<List<Times>> runs = new ArrayList<>();
        for (int i = 0; i < TIMED_JVMS; i++) {
            runs.add(java(flags, "-Xbatch", program).stream().map(Times::parse).toList());
        }
        System.out.printf(HEADING, "Java, ns a call", "cuload", "LWJGL", "ratio");
        for (int row = 0; row < runs.getFirst().size(); row++) {
            System.out.printf(ROW, runs.getFirst().get(row).name(), median(runs, row, Times::cuload),
                    median(runs, row, Times::lwjgl), median(runs, row, Times::ratio));
        }
    }

    private static void firstCalls(List<String> flags) throws Exception {
        List<List<String>> ours = new ArrayList<>();
        List<List<String>> theirs = new ArrayList<>();
        for (int i = 0; i < FRESH_JVMS; i++) {
            ours.add(java(flags, "bench.FirstCall", "cuload"));
            theirs.add(java(flags, "bench.FirstCall", "lwjgl"));
        }
        System.out.printf(HEADING, "Java, ms in a fresh JVM", "cuload", "LWJGL", "ratio");
        List<String> rows = List.of("first call", "twenty functions");
        for (int row = 0; row < rows.size(); row++) {
            double cuload = median(ours, row, Double::parseDouble) / 1e6;
            double lwjgl = median(theirs, row, Double::parseDouble) / 1e6;
            System.out.printf(ROW, rows.get(row), cuload, lwjgl, cuload / lwjgl);
        }
    }

    private static <T> double median(List<List<T>> runs, int row, ToDoubleFunction<T> figure) {
        return Turns.median(runs.stream().map(run -> run.get(row)).mapToDouble(figure).toArray());
    }

    /** The lines that a new JVM prints. */
    private static List<String> java(List<String> flags, String... program) throws IOException, InterruptedException {
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        List<String> start = List.of(java, "-cp", System.getProperty("java.class.path"));
        List<String> command = Stream.of(start, flags, List.of(program)).flatMap(List::stream).toList();
        Process process = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        List<String> lines = process.inputReader().lines().toList();
        if (process.waitFor() != 0) {
            throw new IOException(command + " failed");
        }
        return lines;
    }
}
