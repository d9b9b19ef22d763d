package jsonplan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
)

// A kind is what an Op takes, and how it is built.
type kind struct {
	inputs, functions count
	build             func(c *call, in []flow) flow
	isOutput          bool
}

type count struct{ least, most int }

var none, one, two, three = count{0, 0}, count{1, 1}, count{2, 2}, count{3, 3}

var anyNumber = count{0, MostOperators}

func (c count) has(n int) bool { return c.least <= n && n <= c.most }

func (c count) String() string {
	if c.least == c.most {
		return fmt.Sprint(c.least)
	}
	return fmt.Sprintf("%d to %d", c.least, c.most)
}

var kinds = map[string]kind{
	"read":         {inputs: none, build: read},
	"from_pickles": {inputs: none, build: fromPickles},
	"from_arrow":   {inputs: none, build: fromArrow},
	"from_client":  {inputs: none, build: fromClient},
	"write":        {inputs: one, build: write, isOutput: true},
	"collect":      {inputs: one, build: collect, isOutput: true},

	"sql":      {inputs: anyNumber, functions: anyNumber, build: query},
	"where":    {inputs: one, functions: anyNumber, build: where},
	"select":   {inputs: one, functions: anyNumber, build: selectColumns},
	"to_table": {inputs: one, build: toTable},

	"statement":       {inputs: anyNumber, functions: anyNumber, build: statement(false)},
	"write_statement": {inputs: anyNumber, functions: anyNumber, build: statement(true), isOutput: true},

	"map":            {inputs: one, functions: one, build: ownStep},
	"filter":         {inputs: one, functions: one, build: ownStep},
	"flat_map":       {inputs: one, functions: one, build: ownStep},
	"map_partitions": {inputs: one, functions: one, build: ownStep},
	"map_batches":    {inputs: one, functions: one, build: mapBatches},
	"wayang_pair":    {inputs: one, build: ownStep},
	"to_text":        {inputs: one, build: toText},

	"reduce":           {inputs: one, functions: one, build: reduce},
	"group_all":        {inputs: one, build: groupAll},
	"reduce_by_key":    {inputs: one, functions: two, build: reduceByKey},
	"reduce_pairs":     {inputs: one, functions: one, build: reducePairs},
	"aggregate_by_key": {inputs: one, functions: count{4, 4}, build: aggregateByKey},
	"group_by_key":     {inputs: one, functions: one, build: listGroups},
	"co_group":         {inputs: two, functions: two, build: listGroups},
	"map_groups":       {inputs: one, functions: count{2, 3}, build: mapGroups},
	"sort":             {inputs: one, functions: one, build: sort},
	"distinct":         {inputs: one, functions: count{0, 1}, build: distinct},
	"intersect":        {inputs: two, build: intersect},
	"join":             {inputs: two, functions: two, build: join},
	"left_join":        {inputs: two, functions: two, build: leftJoin},
	"cartesian":        {inputs: two, build: cartesian},

	"count":           {inputs: one, build: countElements},
	"limit":           {inputs: one, build: limit},
	"sample":          {inputs: one, build: sample},
	"sample_fraction": {inputs: one, build: sampleFraction},
	"repartition":     {inputs: one, build: repartition},
	"zip_with_id":     {inputs: one, build: zipWithID},
	"union":           {inputs: count{1, MostOperators}, build: union},

	"cache":        {inputs: one, build: cache},
	"hint":         {inputs: one, functions: count{0, 1}, build: hint},
	"loop_state":   {inputs: one, build: loopState},
	"repeat":       {inputs: two, build: loop},
	"repeat_until": {inputs: three, functions: one, build: loop},

	"train":                {inputs: one, build: train},
	"score":                {inputs: two, build: score},
	"page_rank":            {inputs: count{1, 2}, build: pageRank},
	"connected_components": {inputs: count{1, 2}, build: connectedComponents},
}

func lookUp[V any](known map[string]V, what, name string) (V, error) {
	found, is := known[name]
	if !is {
		return found, table.NoSuch(what, name, slices.Sorted(maps.Keys(known)))
	}
	return found, nil
}
