import java.util.Locale;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.function.Supplier;

/** What the peers in Java share. */
final class Peer {
    private static final int WARM_UPS = 3;

    private Peer() {}

    /** A job takes its size in tenths, prepares its input, and returns the work to time. */
    static void warmAndTime(IntFunction<Supplier<String>> job) {
        Supplier<String> small = job.apply(1);
        for (int i = 0; i < WARM_UPS; i++) {
            small.get();
        }
        time(job.apply(10));
    }

    static void time(Supplier<String> work) {
        long start = System.nanoTime();
        String answer = work.get();
        print((System.nanoTime() - start) / 1e9, answer);
    }

    static void print(double seconds, String answer) {
        System.out.printf(Locale.ROOT, "{\"seconds\": %f, \"answer\": \"%s\"}%n", seconds, answer);
    }

    static String textPath(String dir, int tenths) {
        return dir + "/words-" + tenths + ".txt";
    }

    static long scatter(long i) {
        final long prime = 4294967291L;
        long x = i * 2654435761L % prime;
        return Long.remainderUnsigned(x * x, prime);
    }

    static String digestWords(Map<String, Long> counts) {
        return counts.size() + " "
                + counts.entrySet().stream().mapToLong(entry -> entry.getKey().length() * entry.getKey().charAt(0) % 1009 * entry.getValue()).sum();
    }
}
