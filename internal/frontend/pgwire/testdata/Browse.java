import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.*;
import java.time.OffsetDateTime;
import java.util.*;

/** Prints what the JDBC driver finds at an address, as a database tool would ask for it. */
public class Browse {
    static void print(String title, ResultSet rows, String... columns) throws SQLException {
        StringJoiner all = new StringJoiner(", ");
        while (rows.next()) {
            StringJoiner row = new StringJoiner(" ");
            for (String column : columns) {
                row.add(rows.getString(column));
            }
            all.add(row.toString());
        }
        System.out.println(title + ": " + all);
    }

    static void browse(DatabaseMetaData meta) throws SQLException {
        print("catalogs", meta.getCatalogs(), "TABLE_CAT");
        print("schemas", meta.getSchemas(), "TABLE_SCHEM");
        print("tables", meta.getTables(null, null, "%", new String[] {"TABLE"}),
            "TABLE_SCHEM", "TABLE_NAME", "TABLE_TYPE");
        print("columns", meta.getColumns(null, "pg.sales", "lines", "%"),
            "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "IS_NULLABLE");
        print("key", meta.getPrimaryKeys(null, "pg.sales", "lines"), "COLUMN_NAME", "KEY_SEQ");
        print("index", meta.getIndexInfo(null, "pg.sales", "lines", false, true), "INDEX_NAME", "COLUMN_NAME");
        print("foreign keys", meta.getImportedKeys(null, "shop", "orders"), "FK_NAME");
        print("types", meta.getTypeInfo(), "TYPE_NAME");
        print("functions", meta.getFunctions(null, "shop", "%"), "FUNCTION_NAME");
        print("procedures", meta.getProcedures(null, "shop", "%"), "PROCEDURE_NAME");
        print("own types", meta.getUDTs(null, "shop", "%", null), "TYPE_NAME");
        print("privileges", meta.getTablePrivileges(null, "shop", "%"), "PRIVILEGE");
        System.out.println(meta.getSQLKeywords() + " " + meta.getMaxColumnNameLength());
        System.out.println(meta.getDefaultTransactionIsolation() + " " + meta.getConnection().getSchema());
    }

    static void query(Connection connection, Path folder) throws Exception {
        PreparedStatement prepared = connection.prepareStatement(
            "SELECT price, at, tags FROM lines WHERE line = ? AND price > ? AND at < ? AND ? = ANY (tags)");
        // From the fifth time on, the driver names the statement and takes its results in binary.
        List<String> answers = new ArrayList<>();
        for (int i = 0; i < 7; i++) {
            prepared.setInt(1, 2);
            prepared.setBigDecimal(2, new BigDecimal("9.49"));
            prepared.setTimestamp(3, Timestamp.valueOf("2025-12-31 19:00:01"));
            prepared.setString(4, "b");
            ResultSet rows = prepared.executeQuery();
            rows.next();
            answers.add(rows.getBigDecimal(1) + " " + rows.getObject(2, OffsetDateTime.class) + " "
                + Arrays.toString((Object[]) rows.getArray(3).getArray()));
        }
        System.out.println("prepared: " + Collections.frequency(answers, answers.get(0)) + " times " + answers.get(0));

        // The driver keeps the first description, and must not take the bytes of a double for those of a bigint.
        Path file = folder.resolve("changing.csv");
        Files.writeString(file, "n\n1\n");
        PreparedStatement changing = connection.prepareStatement("SELECT n FROM changing");
        for (int i = 0; i < 7; i++) {
            changing.executeQuery();
        }
        Files.writeString(file, "n\n1.5\n");
        try {
            print("changed", changing.executeQuery(), "n");
        } catch (SQLException e) {
            System.out.println("changed: " + e.getSQLState());
        }

        connection.setAutoCommit(false);
        Statement statement = connection.createStatement();
        statement.setFetchSize(100);
        ResultSet rows = statement.executeQuery("SELECT * FROM range(1000000000000000)");
        for (int i = 0; i <= 250; i++) {
            rows.next();
        }
        System.out.println("fetched: " + rows.getLong(1));
        statement.setQueryTimeout(1);
        try {
            statement.executeQuery("SELECT count(*) FROM range(1000000000000000) r(n) WHERE n % 7 = 9");
        } catch (SQLException e) {
            System.out.println("timeout: " + e.getSQLState());
        }
        connection.rollback();
    }

    public static void main(String[] args) throws Exception {
        String url = "jdbc:postgresql://" + args[0] + "/dalang";
        try (Connection connection = DriverManager.getConnection(url, "ann", "s\u00e9same")) {
            browse(connection.getMetaData());
            query(connection, Path.of(args[1]));
            System.out.println("done");
        }
    }
}
