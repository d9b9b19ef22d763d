import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** The points and the arithmetic of k-means, which the peers share. */
final class KMeans {
    static final int DIMENSIONS = 10;
    static final int CLUSTERS = 10;

    private KMeans() {}

    static double[] point(long i) {
        double[] point = new double[DIMENSIONS];
        Arrays.setAll(point, d -> Peer.scatter(i * DIMENSIONS + d) / (double) (1 << 30));
        point[(int) (Peer.scatter(i) % DIMENSIONS)] += 4;
        return point;
    }

    static double[] add(double[] sum, double[] more) {
        for (int d = 0; d < more.length; d++) {
            sum[d] += more[d];
        }
        return sum;
    }

    static int nearest(double[][] centres, double[] point) {
        int nearest = 0;
        double least = Double.POSITIVE_INFINITY;
        for (int id = 0; id < centres.length; id++) {
            double distance = 0;
            for (int d = 0; d < point.length; d++) {
                distance += (centres[id][d] - point[d]) * (centres[id][d] - point[d]);
            }
            if (distance < least) {
                nearest = id;
                least = distance;
            }
        }
        return nearest;
    }

    /** A centre has its size after its coordinates. */
    static String describe(List<double[]> centres) {
        List<String> parts = new ArrayList<>();
        for (double[] centre : centres) {
            parts.add(String.format(Locale.ROOT, "%.0f:%.5f ", centre[DIMENSIONS], centre[0]));
        }
        return String.join("", parts);
    }
}
