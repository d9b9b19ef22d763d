package dalang;

import java.util.Iterator;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.stream.StreamSupport;
import org.apache.spark.Partitioner;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.rdd.ShuffledRDD;
import scala.Tuple2;

/**
 * Sends blocks to their buckets. Spark fetches in any order, so each block's key says where it came from, and a bucket is
 * sorted by that. A task that is run again then reads what its first attempt did.
 */
final class SparkExchange extends Partitioner {
    private static final long serialVersionUID = 1;
    // A key is a bucket, a source partition and a block's number, in 64 bits.
    private static final int PARTITION_BITS = 22;
    private static final int NUMBER_BITS = 25;

    private final int buckets;

    private SparkExchange(int buckets) {
        this.buckets = buckets;
    }

    static JavaRDD<byte[]> of(JavaRDD<byte[]> input, int buckets) {
        SparkExchange exchange = new SparkExchange(buckets);
        RDD<Tuple2<Long, byte[]>> sorted = JavaPairRDD.fromJavaRDD(SparkPartitions.map(input, exchange::keyed)).repartitionAndSortWithinPartitions(exchange).rdd();
        ((ShuffledRDD<?, ?, ?>) (RDD<?>) sorted).setSerializer(new SparkShuffleFormat());
        return SparkPartitions.map(sorted.toJavaRDD(), SparkExchange::blocks);
    }

    private static Iterator<byte[]> blocks(int bucket, Iterator<Tuple2<Long, byte[]>> keyed) {
        return StreamSupport.stream(Spliterators.spliteratorUnknownSize(keyed, Spliterator.ORDERED), false).map(Tuple2::_2).iterator();
    }

    private Iterator<Tuple2<Long, byte[]>> keyed(int partition, Iterator<byte[]> blocks) {
        return new Iterator<Tuple2<Long, byte[]>>() {
            private final int[] sent = new int[buckets];

            @Override
            public boolean hasNext() {
                return blocks.hasNext();
            }

            @Override
            public Tuple2<Long, byte[]> next() {
                byte[] block = blocks.next();
                int bucket = Worker.bucket(block) % buckets;
                if (partition >> PARTITION_BITS != 0 || sent[bucket] >> NUMBER_BITS != 0) {
                    throw new IllegalStateException("an exchange has more than 4 million partitions, or 2 TiB from one task to another");
                }
                return new Tuple2<>(((long) bucket << PARTITION_BITS | partition) << NUMBER_BITS | sent[bucket]++, block);
            }
        };
    }

    @Override
    public int numPartitions() {
        return buckets;
    }

    @Override
    public int getPartition(Object key) {
        return (int) ((Long) key >>> (PARTITION_BITS + NUMBER_BITS));
    }
}
