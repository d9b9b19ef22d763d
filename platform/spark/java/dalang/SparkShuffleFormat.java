package dalang;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Serializable;
import java.nio.ByteBuffer;
import org.apache.spark.serializer.DeserializationStream;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.serializer.SerializerInstance;
import scala.reflect.ClassTag;

/** Writes the keys and blocks of an exchange as they are. Java's serializer copies a block in small pieces, and Kryo is set up anew in every task. */
final class SparkShuffleFormat extends Serializer implements Serializable {
    private static final long serialVersionUID = 1;
    /** Stands for the length of a block, before a key. */
    private static final int KEY = -1;

    @Override
    public boolean supportsRelocationOfSerializedObjects() {
        return true;
    }

    @Override
    public SerializerInstance newInstance() {
        return new Streams();
    }

    private interface Transfer<T> {
        T run() throws IOException;
    }

    /** Scala declares no exceptions, yet Spark tells the end of a stream and a failed fetch by their classes. */
    @SuppressWarnings("unchecked")
    private static <T, E extends Exception> T undeclared(Transfer<T> transfer) throws E {
        try {
            return transfer.run();
        } catch (IOException e) {
            throw (E) e;
        }
    }

    private static final class Streams extends SerializerInstance {
        @Override
        public SerializationStream serializeStream(OutputStream to) {
            return new Writer(new DataOutputStream(to));
        }

        @Override
        public DeserializationStream deserializeStream(InputStream from) {
            return new Reader(new DataInputStream(from));
        }

        @Override
        public <T> ByteBuffer serialize(T value, ClassTag<T> tag) {
            throw new UnsupportedOperationException("a shuffle uses only streams");
        }

        @Override
        public <T> T deserialize(ByteBuffer bytes, ClassTag<T> tag) {
            return deserialize(bytes, null, tag);
        }

        @Override
        public <T> T deserialize(ByteBuffer bytes, ClassLoader loader, ClassTag<T> tag) {
            throw new UnsupportedOperationException("a shuffle uses only streams");
        }
    }

    private static final class Writer extends SerializationStream {
        private final DataOutputStream out;

        Writer(DataOutputStream out) {
            this.out = out;
        }

        @Override
        public <T> SerializationStream writeObject(T value, ClassTag<T> tag) {
            return undeclared(() -> {
                if (value instanceof Long) {
                    out.writeInt(KEY);
                    out.writeLong((Long) value);
                } else {
                    out.writeInt(((byte[]) value).length);
                    out.write((byte[]) value);
                }
                return this;
            });
        }

        @Override
        public void flush() {
            undeclared(() -> {
                out.flush();
                return this;
            });
        }

        @Override
        public void close() {
            undeclared(() -> {
                out.close();
                return this;
            });
        }
    }

    private static final class Reader extends DeserializationStream {
        private final DataInputStream in;

        Reader(DataInputStream in) {
            this.in = in;
        }

        @Override
        @SuppressWarnings("unchecked")
        public <T> T readObject(ClassTag<T> tag) {
            return (T) undeclared(this::read);
        }

        private Object read() throws IOException {
            int length = in.readInt();
            if (length == KEY) {
                return in.readLong();
            }
            byte[] block = new byte[length];
            try {
                in.readFully(block);
            } catch (EOFException e) {
                // Spark would take this for the end of the data.
                throw new IOException("a block of a shuffle is cut short", e);
            }
            return block;
        }

        @Override
        public void close() {
            undeclared(() -> {
                in.close();
                return this;
            });
        }
    }
}
