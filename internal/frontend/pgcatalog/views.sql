-- The parts of PostgreSQL's catalog that have rows here. They read the tables of tables.go.
-- The client's user, whose OID is 10, owns everything.

CREATE VIEW pg_database AS
SELECT 1 AS oid, current_database() AS datname, 10 AS datdba, 6 AS encoding, 'b' AS datlocprovider,
    false AS datistemplate, true AS datallowconn, -1 AS datconnlimit, 0 AS dattablespace, 'C' AS datcollate,
    'C' AS datctype, 'C.UTF-8' AS datlocale, NULL::text AS daticurules, NULL::text[] AS datacl;

CREATE VIEW pg_roles AS
SELECT 10 AS oid, current_user AS rolname, false AS rolsuper, true AS rolinherit, false AS rolcreaterole,
    false AS rolcreatedb, true AS rolcanlogin, false AS rolreplication, -1 AS rolconnlimit,
    NULL::timestamptz AS rolvaliduntil, false AS rolbypassrls, NULL::text[] AS rolconfig;

CREATE VIEW pg_user AS
SELECT current_user AS usename, 10 AS usesysid, false AS usecreatedb, false AS usesuper, false AS userepl,
    false AS usebypassrls, NULL::timestamptz AS valuntil;

CREATE VIEW pg_settings AS
SELECT name, setting, NULL::text AS unit, NULL::text AS short_desc, 'string' AS vartype FROM dalang_settings;

CREATE VIEW pg_am AS SELECT 403 AS oid, 'btree' AS amname, 'i' AS amtype;

CREATE VIEW pg_namespace AS SELECT oid, name AS nspname, 10 AS nspowner, NULL::text[] AS nspacl FROM dalang_schemas;

-- As in PostgreSQL, relhasindex may be true of a table that has none.
CREATE VIEW pg_class AS
SELECT oid, name AS relname, schema_oid AS relnamespace, 0 AS reltype, 0 AS reloftype, 10 AS relowner,
    CASE kind WHEN 'i' THEN 403 ELSE 0 END AS relam, 0 AS relfilenode, 0 AS reltablespace, 0 AS relpages,
    (-1)::real AS reltuples, 0 AS reltoastrelid, may_have_key AS relhasindex, false AS relisshared,
    'p' AS relpersistence, kind AS relkind, 0 AS relchecks, false AS relhasrules, false AS relhastriggers,
    false AS relhassubclass, false AS relrowsecurity, false AS relforcerowsecurity, true AS relispopulated,
    'd' AS relreplident, false AS relispartition, NULL::text[] AS relacl, NULL::text[] AS reloptions,
    NULL::text AS relpartbound
FROM dalang_tables;

CREATE VIEW pg_attribute AS
SELECT table_oid AS attrelid, name AS attname, type_oid AS atttypid, size AS attlen, place AS attnum,
    modifier AS atttypmod, 0 AS attndims, 'p' AS attstorage, '' AS attcompression, required AS attnotnull,
    false AS atthasdef, '' AS attidentity, '' AS attgenerated, false AS attisdropped, true AS attislocal,
    0 AS attinhcount, 0 AS attcollation, NULL::bigint AS attstattarget, NULL::text[] AS attacl,
    NULL::text[] AS attoptions, NULL::text[] AS attfdwoptions
FROM dalang_columns;

CREATE VIEW pg_type AS
SELECT oid, name AS typname, 11 AS typnamespace, 10 AS typowner, size AS typlen, 'b' AS typtype,
    category AS typcategory, true AS typisdefined, ',' AS typdelim, 0 AS typrelid, element AS typelem,
    array_oid AS typarray, CASE element WHEN 0 THEN name || 'in' ELSE 'array_in' END AS typinput,
    CASE element WHEN 0 THEN name || 'recv' ELSE 'array_recv' END AS typreceive, false AS typnotnull,
    0 AS typbasetype, -1 AS typtypmod, 0 AS typndims, 0 AS typcollation, NULL::text AS typdefault,
    NULL::text[] AS typacl
FROM dalang_types;

CREATE VIEW pg_constraint AS
SELECT oid, name AS conname, schema_oid AS connamespace, 'p' AS contype, false AS condeferrable,
    false AS condeferred, true AS convalidated, table_oid AS conrelid, 0 AS contypid, oid AS conindid,
    0 AS conparentid, 0 AS confrelid, ' ' AS confupdtype, ' ' AS confdeltype, ' ' AS confmatchtype,
    true AS conislocal, 0 AS coninhcount, true AS connoinherit, false AS conperiod, places AS conkey,
    NULL::bigint[] AS confkey, NULL::text AS conbin
FROM dalang_keys;

CREATE VIEW pg_index AS
SELECT oid AS indexrelid, table_oid AS indrelid, cardinality(places) AS indnatts, cardinality(places) AS indnkeyatts,
    true AS indisunique, false AS indnullsnotdistinct, true AS indisprimary, false AS indisexclusion,
    false AS indisclustered, true AS indisvalid, false AS indisreplident, places AS indkey,
    list_transform(places, p -> 0) AS indclass, list_transform(places, p -> 0) AS indoption, NULL::text AS indexprs,
    NULL::text AS indpred
FROM dalang_keys;

CREATE VIEW pg_tables AS
SELECT schema_name AS schemaname, name AS tablename, current_user AS tableowner, NULL::text AS tablespace,
    may_have_key AS hasindexes, false AS hasrules, false AS hastriggers, false AS rowsecurity
FROM dalang_tables WHERE kind = 'r';

CREATE VIEW pg_views AS
SELECT schema_name AS schemaname, name AS viewname, current_user AS viewowner, pg_get_viewdef(oid) AS definition
FROM dalang_tables WHERE kind = 'v';

CREATE VIEW "information_schema.schemata" AS
SELECT current_database() AS catalog_name, name AS schema_name, current_user AS schema_owner FROM dalang_schemas;

CREATE VIEW "information_schema.tables" AS
SELECT current_database() AS table_catalog, schema_name AS table_schema, name AS table_name,
    CASE kind WHEN 'v' THEN 'VIEW' ELSE 'BASE TABLE' END AS table_type, 'NO' AS is_insertable_into, 'NO' AS is_typed
FROM dalang_tables WHERE kind <> 'i';

CREATE VIEW "information_schema.views" AS
SELECT current_database() AS table_catalog, schemaname AS table_schema, viewname AS table_name,
    definition AS view_definition, 'NO' AS is_updatable
FROM pg_views;

CREATE VIEW "information_schema.columns" AS
SELECT current_database() AS table_catalog, schema_name AS table_schema, table_name, c.name AS column_name,
    place AS ordinal_position, NULL::text AS column_default, CASE WHEN required THEN 'NO' ELSE 'YES' END AS is_nullable,
    CASE element WHEN 0 THEN format_type(type_oid, NULL) ELSE 'ARRAY' END AS data_type,
    NULL::bigint AS character_maximum_length, NULL::bigint AS character_octet_length,
    CASE WHEN t.name IN ('int2', 'int4', 'int8') THEN 8 * c.size WHEN t.name = 'float4' THEN 24
        WHEN t.name = 'float8' THEN 53 WHEN t.name = 'numeric' AND modifier >= 0 THEN (modifier - 4) / 65536
    END AS numeric_precision,
    CASE WHEN t.name = 'numeric' THEN 10 WHEN category = 'N' THEN 2 END AS numeric_precision_radix,
    CASE WHEN t.name IN ('int2', 'int4', 'int8') THEN 0
        WHEN t.name = 'numeric' AND modifier >= 0 THEN (modifier - 4) % 65536
    END AS numeric_scale,
    CASE WHEN t.name = 'date' THEN 0 WHEN category IN ('D', 'T') THEN 6 END AS datetime_precision,
    NULL::text AS collation_name, NULL::text AS domain_name, current_database() AS udt_catalog,
    'pg_catalog' AS udt_schema, t.name AS udt_name, 'NO' AS is_identity, 'NEVER' AS is_generated, 'NO' AS is_updatable
FROM dalang_columns c JOIN dalang_types t ON t.oid = c.type_oid;

CREATE VIEW "information_schema.table_constraints" AS
SELECT current_database() AS constraint_catalog, schema_name AS constraint_schema, name AS constraint_name,
    current_database() AS table_catalog, schema_name AS table_schema, table_name, 'PRIMARY KEY' AS constraint_type,
    'NO' AS is_deferrable, 'NO' AS initially_deferred
FROM dalang_keys;

CREATE VIEW "information_schema.key_column_usage" AS
SELECT current_database() AS constraint_catalog, k.schema_name AS constraint_schema, k.name AS constraint_name,
    current_database() AS table_catalog, k.schema_name AS table_schema, k.table_name, c.name AS column_name,
    array_position(k.places, c.place) AS ordinal_position, NULL::bigint AS position_in_unique_constraint
FROM dalang_keys k JOIN dalang_columns c ON c.table_oid = k.table_oid
WHERE c.place = ANY (k.places);

CREATE VIEW "information_schema.constraint_column_usage" AS
SELECT * EXCLUDE (ordinal_position, position_in_unique_constraint) FROM information_schema.key_column_usage;

CREATE VIEW "information_schema.character_sets" AS SELECT 'UTF8' AS character_set_name;

-- SHOW TABLES reads this.
CREATE VIEW dalang_table_names AS
SELECT CASE kind WHEN 'v' THEN name ELSE schema_name || '.' || name END AS name FROM dalang_tables ORDER BY 1;
