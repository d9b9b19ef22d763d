import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.apache.wayang.basic.data.Tuple2;
import org.apache.wayang.basic.operators.CollectionSource;
import org.apache.wayang.basic.operators.FlatMapOperator;
import org.apache.wayang.basic.operators.LocalCallbackSink;
import org.apache.wayang.basic.operators.MapOperator;
import org.apache.wayang.basic.operators.ReduceByOperator;
import org.apache.wayang.basic.operators.RepeatOperator;
import org.apache.wayang.basic.operators.TextFileSource;
import org.apache.wayang.core.api.WayangContext;
import org.apache.wayang.core.function.ExecutionContext;
import org.apache.wayang.core.function.FunctionDescriptor.ExtendedSerializableFunction;
import org.apache.wayang.core.plan.wayangplan.Operator;
import org.apache.wayang.core.plan.wayangplan.WayangPlan;
import org.apache.wayang.java.Java;

/** The benchmarks on Apache Wayang's Java platform. The arguments are the job and the folder of the inputs. */
public final class WayangPeer {
    private static final int TURNS = 20;
    /** A cluster is a centre or a sum of points, followed by its size and its number. */
    private static final int SIZE = KMeans.DIMENSIONS;
    private static final int NUMBER = SIZE + 1;

    private WayangPeer() {}

    public static void main(String[] args) {
        Peer.warmAndTime(tenths -> args[0].equals("wordcount") ? wordCount(args[1], tenths) : kmeans(tenths));
    }

    private static <T> List<T> collect(Operator last, int output, Class<T> type) {
        List<T> results = new ArrayList<>();
        LocalCallbackSink<T> sink = LocalCallbackSink.createCollectingSink(results, type);
        last.connectTo(output, sink, 0);
        new WayangContext().withPlugin(Java.basicPlugin()).execute("peer", new WayangPlan(sink));
        return results;
    }

    private static Operator chain(Operator... operators) {
        for (int i = 1; i < operators.length; i++) {
            operators[i - 1].connectTo(0, operators[i], 0);
        }
        return operators[operators.length - 1];
    }

    @SuppressWarnings("unchecked")
    private static Supplier<String> wordCount(String dir, int tenths) {
        Class<Tuple2<String, Long>> count = (Class<Tuple2<String, Long>>) (Class<?>) Tuple2.class;
        return () -> {
            Operator counted = chain(
                    new TextFileSource(Paths.get(Peer.textPath(dir, tenths)).toUri().toString()),
                    new FlatMapOperator<>(line -> Arrays.asList(line.split(" ")), String.class, String.class),
                    new MapOperator<>(word -> new Tuple2<>(word.toLowerCase(Locale.ROOT), 1L), String.class, count),
                    new ReduceByOperator<>(Tuple2::getField0, (a, b) -> new Tuple2<>(a.field0, a.field1 + b.field1),
                            String.class, count));
            Map<String, Long> counts = new HashMap<>();
            collect(counted, 0, count).forEach(pair -> counts.put(pair.field0, pair.field1));
            return Peer.digestWords(counts);
        };
    }

    private static Supplier<String> kmeans(int tenths) {
        List<double[]> points = LongStream.range(0, tenths * 100_000L).mapToObj(KMeans::point).collect(Collectors.toList());
        List<double[]> first = new ArrayList<>();
        for (int number = 0; number < KMeans.CLUSTERS; number++) {
            first.add(clusterOf(KMeans.point(number), number));
        }
        return () -> {
            RepeatOperator<double[]> loop = new RepeatOperator<>(TURNS, double[].class);
            loop.initialize(new CollectionSource<>(first, double[].class), 0);
            Operator assign = new MapOperator<>(new Assign(), double[].class, double[].class);
            loop.broadcastTo(RepeatOperator.ITERATION_OUTPUT_INDEX, assign, "centres");
            loop.endIteration(chain(
                    new CollectionSource<>(points, double[].class),
                    assign,
                    new ReduceByOperator<>(cluster -> cluster[NUMBER], WayangPeer::add, Double.class, double[].class),
                    new MapOperator<>(WayangPeer::average, double[].class, double[].class)), 0);
            return KMeans.describe(inOrder(collect(loop, RepeatOperator.FINAL_OUTPUT_INDEX, double[].class)));
        };
    }

    private static List<double[]> inOrder(List<double[]> clusters) {
        clusters.sort(Comparator.comparingDouble(cluster -> cluster[NUMBER]));
        return clusters;
    }

    private static double[] clusterOf(double[] point, int number) {
        double[] cluster = Arrays.copyOf(point, NUMBER + 1);
        cluster[SIZE] = 1;
        cluster[NUMBER] = number;
        return cluster;
    }

    private static double[] add(double[] sum, double[] more) {
        KMeans.add(sum, more);
        sum[NUMBER] = more[NUMBER];
        return sum;
    }

    private static double[] average(double[] sum) {
        Arrays.setAll(sum, d -> d < SIZE ? sum[d] / sum[SIZE] : sum[d]);
        return sum;
    }

    private static final class Assign implements ExtendedSerializableFunction<double[], double[]> {
        private static final long serialVersionUID = 1;
        private double[][] centres;

        @Override
        public void open(ExecutionContext context) {
            centres = inOrder(new ArrayList<>(context.<double[]>getBroadcast("centres"))).toArray(new double[0][]);
        }

        @Override
        public double[] apply(double[] point) {
            return clusterOf(point, KMeans.nearest(centres, point));
        }
    }
}
