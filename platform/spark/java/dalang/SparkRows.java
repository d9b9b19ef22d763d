package dalang;

import java.io.ByteArrayOutputStream;
import java.io.Serializable;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.function.IntFunction;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.StructType;

/**
 * Converts rows of booleans, longs, doubles, decimals and bytes to blocks of chunks, and back.
 * internal/data/table/chunk.go gives the encoding.
 */
final class SparkRows implements Serializable {
    private static final long serialVersionUID = 2;
    private static final int HAS_NULLS = 1;
    private static final int ARE_SHORTS = 2;
    private static final int FRAME_BYTES = Long.BYTES + 1;
    private static final int WIDE_BYTES = 2 * Long.BYTES;
    private static final int BLOCK_HEADER = 8;
    private static final int BLOCK_BYTES = 128 << 10;
    private static final int CHUNK_ROWS = 4096;

    private enum Kind { BOOLEAN, LONG, DOUBLE, DECIMAL, BINARY }

    private final Kind[] kinds;
    private final int[] scales;

    SparkRows(StructType schema) {
        kinds = new Kind[schema.length()];
        scales = new int[kinds.length];
        for (int i = 0; i < kinds.length; i++) {
            DataType type = schema.fields()[i].dataType();
            kinds[i] = type instanceof DecimalType ? Kind.DECIMAL : Kind.valueOf(type.typeName().toUpperCase(Locale.ROOT));
            scales[i] = type instanceof DecimalType ? ((DecimalType) type).scale() : 0;
        }
    }

    Iterator<Row> decode(byte[] block) {
        ByteBuffer in = ByteBuffer.wrap(block, BLOCK_HEADER, block.length - BLOCK_HEADER).order(ByteOrder.nativeOrder());
        List<Row> decoded = new ArrayList<>();
        while (in.hasRemaining()) {
            Object[][] rows = new Object[in.getInt()][kinds.length];
            for (int column = 0; column < kinds.length; column++) {
                int length = in.getInt();
                readColumn(in.slice().order(ByteOrder.nativeOrder()), rows, column);
                in.position(in.position() + length);
            }
            for (Object[] row : rows) {
                decoded.add(RowFactory.create(row));
            }
        }
        return decoded.iterator();
    }

    private void readColumn(ByteBuffer in, Object[][] rows, int column) {
        int flags = in.get();
        byte[] nulls = new byte[rows.length];
        if ((flags & HAS_NULLS) != 0) {
            in.get(nulls);
        }
        IntFunction<Object> next = reader(in, rows.length, column, (flags & ARE_SHORTS) != 0);
        for (int row = 0; row < rows.length; row++) {
            Object value = next.apply(row);
            rows[row][column] = nulls[row] == 0 ? value : null;
        }
    }

    /** Returns what gives the value of each row, if they are asked for in order. */
    private IntFunction<Object> reader(ByteBuffer in, int rows, int column, boolean areShorts) {
        switch (kinds[column]) {
            case BOOLEAN:
                return row -> in.get() != 0;
            case LONG:
                long[] longs = readIntegers(in, rows);
                return row -> longs[row];
            case DOUBLE:
                return row -> in.getDouble();
            case DECIMAL:
                if (!areShorts) {
                    return row -> new BigDecimal(readWide(in), scales[column]);
                }
                long[] digits = readIntegers(in, rows);
                return row -> BigDecimal.valueOf(digits[row], scales[column]);
            default:
                long[] ends = readIntegers(in, rows + 1);
                return row -> {
                    byte[] bytes = new byte[(int) (ends[row + 1] - ends[row])];
                    in.get(bytes);
                    return bytes;
                };
        }
    }

    private static BigInteger readWide(ByteBuffer in) {
        long low = in.getLong();
        long high = in.getLong();
        return new BigInteger(ByteBuffer.allocate(WIDE_BYTES).putLong(high).putLong(low).array());
    }

    private static long[] readIntegers(ByteBuffer in, int count) {
        long least = in.getLong();
        int width = in.get();
        long[] values = new long[count];
        for (int i = 0; i < count; i++) {
            values[i] = least + readDistance(in, width);
        }
        return values;
    }

    private static long readDistance(ByteBuffer in, int width) {
        switch (width) {
            case 0:
                return 0;
            case Byte.BYTES:
                return Byte.toUnsignedLong(in.get());
            case Short.BYTES:
                return Short.toUnsignedLong(in.getShort());
            case Integer.BYTES:
                return Integer.toUnsignedLong(in.getInt());
            default:
                return in.getLong();
        }
    }

    /** Makes a block of each chunk. */
    Iterator<byte[]> encode(Iterator<Row> rows) {
        return new Iterator<byte[]>() {
            @Override
            public boolean hasNext() {
                return rows.hasNext();
            }

            @Override
            public byte[] next() {
                List<Row> chunk = new ArrayList<>();
                for (long bytes = 0; bytes < BLOCK_BYTES && chunk.size() < CHUNK_ROWS && rows.hasNext(); ) {
                    Row row = rows.next();
                    chunk.add(row);
                    bytes += sizeOf(row);
                }
                return blockOf(chunk);
            }
        };
    }

    private long sizeOf(Row row) {
        long bytes = 0;
        for (int column = 0; column < kinds.length; column++) {
            Object value = row.get(column);
            bytes += Long.BYTES + (value instanceof byte[] ? ((byte[]) value).length : 0);
        }
        return bytes;
    }

    private byte[] blockOf(List<Row> chunk) {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        append(out, ByteBuffer.allocate(BLOCK_HEADER).putInt(0).putInt(chunk.size()).array());
        append(out, buffer(Integer.BYTES).putInt(chunk.size()).array());
        for (int column = 0; column < kinds.length; column++) {
            Object[] values = new Object[chunk.size()];
            for (int row = 0; row < values.length; row++) {
                values[row] = chunk.get(row).get(column);
            }
            byte[] nulls = Arrays.stream(values).anyMatch(Objects::isNull) ? booleans(values, null) : new byte[0];
            byte[] encoded = encodeValues(values, column);
            append(out, buffer(Integer.BYTES).putInt(1 + nulls.length + encoded.length).array());
            out.write(nulls.length > 0 ? HAS_NULLS : 0);
            append(out, nulls);
            append(out, encoded);
        }
        return out.toByteArray();
    }

    /** A NULL is written as zero, or as no bytes. Integers and decimals keep their full width. */
    private byte[] encodeValues(Object[] values, int column) {
        switch (kinds[column]) {
            case BOOLEAN:
                return booleans(values, true);
            case LONG:
                ByteBuffer longs = buffer(FRAME_BYTES + Long.BYTES * values.length).putLong(0).put((byte) Long.BYTES);
                for (Object value : values) {
                    longs.putLong(value == null ? 0 : (Long) value);
                }
                return longs.array();
            case DOUBLE:
                ByteBuffer doubles = buffer(Double.BYTES * values.length);
                for (Object value : values) {
                    doubles.putDouble(value == null ? 0 : (Double) value);
                }
                return doubles.array();
            case DECIMAL:
                ByteBuffer wides = buffer(WIDE_BYTES * values.length);
                for (Object value : values) {
                    BigDecimal decimal = value == null ? BigDecimal.ZERO : (BigDecimal) value;
                    BigInteger digits = decimal.setScale(scales[column]).unscaledValue();
                    wides.putLong(digits.longValue()).putLong(digits.shiftRight(Long.SIZE).longValue());
                }
                return wides.array();
            default:
                return texts(values);
        }
    }

    /** Says of each value whether it is a given one. */
    private static byte[] booleans(Object[] values, Object given) {
        byte[] bytes = new byte[values.length];
        for (int i = 0; i < bytes.length; i++) {
            bytes[i] = (byte) (Objects.equals(values[i], given) ? 1 : 0);
        }
        return bytes;
    }

    private static byte[] texts(Object[] values) {
        byte[][] texts = Arrays.stream(values).map(value -> value == null ? new byte[0] : value).toArray(byte[][]::new);
        int length = Arrays.stream(texts).mapToInt(text -> text.length).sum();
        ByteBuffer out = buffer(FRAME_BYTES + Integer.BYTES * (texts.length + 1) + length);
        out.putLong(0).put((byte) Integer.BYTES);
        int end = 0;
        out.putInt(end);
        for (byte[] text : texts) {
            end += text.length;
            out.putInt(end);
        }
        for (byte[] text : texts) {
            out.put(text);
        }
        return out.array();
    }

    private static void append(ByteArrayOutputStream out, byte[] bytes) {
        out.write(bytes, 0, bytes.length);
    }

    private static ByteBuffer buffer(int bytes) {
        return ByteBuffer.allocate(bytes).order(ByteOrder.nativeOrder());
    }
}
