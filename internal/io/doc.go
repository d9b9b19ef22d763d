// Package io is the folder of what connectors and stores share.
//
// textrows cuts, types and writes CSV and JSON Lines, with jsonrows for JSON's objects; start there. parquetrows serves
// Parquet and Iceberg, avrorows Avro's files and messages, and topics Kafka.
//
// bucket adds listings, retries and commits to the single requests that a package in store/ makes.
// arrowrows gives columns as Arrow. bitpack and unsnappy are Parquet's hottest loops.
package io
