package dalang;

import java.io.Serializable;
import java.util.Iterator;
import org.apache.spark.api.java.JavaRDD;
import scala.collection.JavaConverters;
import scala.reflect.ClassTag$;
import scala.runtime.AbstractFunction2;

/** Maps partitions without showing Spark a lambda. It would search the bytecode around each, which delays every turn of a loop. */
final class SparkPartitions<T, U> extends AbstractFunction2<Object, scala.collection.Iterator<T>, scala.collection.Iterator<U>> implements Serializable {
    private static final long serialVersionUID = 1;

    interface Mapper<T, U> extends Serializable {
        Iterator<U> map(int partition, Iterator<T> elements);
    }

    private final Mapper<T, U> mapper;

    private SparkPartitions(Mapper<T, U> mapper) {
        this.mapper = mapper;
    }

    static <T, U> JavaRDD<U> map(JavaRDD<T> input, Mapper<T, U> mapper) {
        return input.rdd().mapPartitionsWithIndex(new SparkPartitions<>(mapper), false, ClassTag$.MODULE$.<U>apply(Object.class)).toJavaRDD();
    }

    @Override
    public scala.collection.Iterator<U> apply(Object partition, scala.collection.Iterator<T> elements) {
        return JavaConverters.asScalaIterator(mapper.map((Integer) partition, JavaConverters.asJavaIterator(elements)));
    }
}
