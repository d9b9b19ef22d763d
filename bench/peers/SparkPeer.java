import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.graphx.Graph;
import org.apache.spark.graphx.GraphLoader;
import org.apache.spark.graphx.lib.PageRank;
import org.apache.spark.storage.StorageLevel;
import scala.Tuple2;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;

/** The benchmarks as Java RDD code. The arguments are the job and the folder of the inputs. */
public final class SparkPeer {
    private static final int TURNS = 20;

    private SparkPeer() {}

    public static void main(String[] args) {
        try (JavaSparkContext spark = new JavaSparkContext(new SparkConf().setAppName("peer"))) {
            if (args[0].equals("start")) {
                Peer.print(0, spark.parallelize(Collections.singletonList(1), 1).map(x -> x + 1).collect().toString());
            } else {
                Peer.warmAndTime(tenths -> prepare(spark, args[0], args[1], tenths));
            }
        }
    }

    private static Supplier<String> prepare(JavaSparkContext spark, String job, String dir, int tenths) {
        if (job.equals("wordcount")) {
            return () -> Peer.digestWords(spark.textFile(Peer.textPath(dir, tenths))
                    .flatMap(line -> Arrays.asList(line.split(" ")).iterator())
                    .mapToPair(word -> new Tuple2<>(word.toLowerCase(Locale.ROOT), 1L))
                    .reduceByKey(Long::sum)
                    .collectAsMap());
        } else if (job.equals("pagerank")) {
            return () -> pageRank(spark, dir + "/edges-" + tenths + ".txt");
        } else if (job.equals("kmeans")) {
            JavaRDD<double[]> points = range(spark, tenths * 100_000L).map(KMeans::point).cache();
            points.count();
            return () -> kmeans(spark, points);
        }
        long keys = tenths * 200_000L;
        JavaPairRDD<Long, Long> left = range(spark, 10 * keys).mapToPair(i -> new Tuple2<>(Peer.scatter(i) % keys, i % 1000)).cache();
        JavaPairRDD<Long, Long> right = range(spark, keys).mapToPair(i -> new Tuple2<>(i * 7919 % keys, i % 1000)).cache();
        left.count();
        right.count();
        if (job.equals("join")) {
            return () -> digest(left.join(right).values());
        }
        return () -> {
            Broadcast<Map<Long, Long>> table = spark.broadcast(new HashMap<>(right.collectAsMap()));
            return digest(left.map(row -> new Tuple2<>(row._2(), table.value().get(row._1()))).filter(pair -> pair._2() != null));
        };
    }

    /** GraphX's ranks add up to the number of vertices. */
    private static String pageRank(JavaSparkContext spark, String path) {
        StorageLevel memory = StorageLevel.MEMORY_ONLY();
        ClassTag<Object> ints = ClassTag$.MODULE$.apply(int.class);
        Graph<Object, Object> graph = GraphLoader.edgeListFile(spark.sc(), path, false, spark.defaultParallelism(), memory, memory);
        JavaRDD<Tuple2<Object, Object>> ranks = PageRank.run(graph, TURNS, 0.15, ints, ints).vertices().toJavaRDD();
        Tuple2<Object, Object> top = ranks.reduce((a, b) -> (Double) a._2() >= (Double) b._2() ? a : b);
        return String.format(Locale.ROOT, "%s %.4f", top._1(), (Double) top._2() / ranks.count());
    }

    private static JavaRDD<Long> range(JavaSparkContext spark, long n) {
        int parts = spark.defaultParallelism();
        return spark.parallelize(LongStream.range(0, parts).boxed().collect(Collectors.toList()), parts)
                .flatMap(part -> LongStream.range(n * part / parts, n * (part + 1) / parts).iterator());
    }

    private static String digest(JavaRDD<Tuple2<Long, Long>> pairs) {
        long[] total = pairs.aggregate(new long[2], (sum, pair) -> {
            sum[0]++;
            sum[1] += pair._1() % 1009 * pair._2();
            return sum;
        }, (a, b) -> new long[] {a[0] + b[0], a[1] + b[1]});
        return total[0] + " " + total[1];
    }

    /** A centre has its size after its coordinates. */
    private static String kmeans(JavaSparkContext spark, JavaRDD<double[]> points) {
        double[][] centres = new double[KMeans.CLUSTERS][];
        Arrays.setAll(centres, id -> KMeans.point(id));
        for (int turn = 0; turn < TURNS; turn++) {
            Broadcast<double[][]> known = spark.broadcast(centres.clone());
            Map<Integer, double[]> sums = points.keyBy(point -> KMeans.nearest(known.value(), point))
                    .aggregateByKey(new double[KMeans.DIMENSIONS + 1], (sum, point) -> {
                        sum[KMeans.DIMENSIONS]++;
                        return KMeans.add(sum, point);
                    }, KMeans::add)
                    .collectAsMap();
            sums.forEach((id, sum) -> {
                Arrays.setAll(sum, d -> d < KMeans.DIMENSIONS ? sum[d] / sum[KMeans.DIMENSIONS] : sum[d]);
                centres[id] = sum;
            });
        }
        return KMeans.describe(Arrays.asList(centres));
    }
}
