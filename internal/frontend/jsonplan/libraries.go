package jsonplan

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/graph"
	"github.com/dalang/dalang/internal/frontend/python"
	"github.com/dalang/dalang/internal/job/handle"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/ml"
)

func (c *call) typed[T any](f flow, output python.Output) dalang.Data[T] {
	var d dalang.Data[T]
	handle.Wrap(&d, c.as(f, output))
	return d
}

// result gives the nodes that a library has built the place of this call.
func (c *call) result[T any](d dalang.Data[T]) flow {
	var visit func(*plan.Node)
	visit = func(node *plan.Node) {
		if _, isPython := node.Op.(python.Stage); !isPython && c.made.Has(node.Identity) && node.Site.String() != c.At {
			node.Site = plan.SiteAt(c.At, node.Site.Function())
			for _, input := range node.Inputs {
				visit(input)
			}
		}
	}
	last := must(handle.Unwrap(d))
	visit(last)
	return flow{node: last}
}

func whole[N int | uint64, O any](option func(N) O) func(any) (O, bool) {
	return func(value any) (O, bool) {
		n, is := value.(int64)
		return option(N(n)), is
	}
}

func number[O any](option func(float64) O) func(any) (O, bool) {
	return func(value any) (O, bool) {
		if n, is := value.(int64); is {
			value = float64(n)
		}
		x, is := value.(float64)
		return option(x), is
	}
}

func (c *call) options[O any](known map[string]func(any) (O, bool)) (options []O) {
	for _, name := range slices.Sorted(maps.Keys(c.Options)) {
		option, fits := must(lookUp(known, "option", name))(c.Options[name].any)
		need(fits, "the option %s cannot be %#v", name, c.Options[name].any)
		options = append(options, option)
	}
	return options
}

var trainerOptions = map[string]func(any) (ml.Option, bool){
	"k":              whole(ml.K),
	"iterations":     whole(ml.Iterations),
	"max_depth":      whole(ml.MaxDepth),
	"min_instances":  whole(ml.MinInstances),
	"bins":           whole(ml.Bins),
	"seed":           whole(ml.Seed),
	"tolerance":      number(ml.Tolerance),
	"regularization": number(ml.Regularization),
	"intercept": func(value any) (ml.Option, bool) {
		fit, is := value.(bool)
		return ml.Intercept(fit), is
	},
}

var trainers = map[string]func(dalang.Data[ml.Labeled], ...ml.Option) dalang.Data[ml.Model]{
	"k_means":                      nil,
	"linear_regression":            ml.LinearRegression,
	"logistic_regression":          ml.LogisticRegression,
	"linear_svc":                   ml.LinearSVC,
	"decision_tree_classification": ml.DecisionTreeClassification,
	"decision_tree_regression":     ml.DecisionTreeRegression,
}

func train(c *call, in []flow) flow {
	if trainer := must(lookUp(trainers, "trainer", c.Name)); trainer != nil {
		return c.result(trainer(c.typed[ml.Labeled](in[0], python.Labeled), c.options(trainerOptions)...))
	}
	return c.result(ml.KMeans(c.typed[[]float64](in[0], python.Vectors), c.options(trainerOptions)...))
}

var scores = map[string]func(dalang.Data[ml.Model], dalang.Data[ml.Labeled]) dalang.Data[float64]{
	"accuracy": ml.Accuracy,
	"rmse":     ml.RMSE,
	"r2":       ml.R2,
}

// score takes a model as JSON text, and the rows.
func score(c *call, in []flow) flow {
	model := c.typed[string](in[0], python.Text).TryMap(parseModel)
	return c.result(must(lookUp(scores, "score", c.Name))(model, c.typed[ml.Labeled](in[1], python.Labeled)))
}

func parseModel(text string) (m ml.Model, _ error) {
	err := json.Unmarshal([]byte(text), &m)
	return m, err
}

var graphOptions = map[string]func(any) (graph.Option, bool){
	"iterations": whole(graph.Iterations), "damping": number(graph.Damping), "tolerance": number(graph.Tolerance),
}

// onGraph takes the edges, and perhaps more vertices.
func (c *call) onGraph[T any](in []flow, algorithm func(dalang.Data[graph.Edge], ...graph.Option) dalang.Data[T]) flow {
	options := c.options(graphOptions)
	if len(in) > 1 {
		options = append(options, graph.Vertices(c.typed[int64](in[1], python.Vertices)))
	}
	return c.result(algorithm(c.typed[graph.Edge](in[0], python.Edges), options...))
}

func pageRank(c *call, in []flow) flow            { return c.onGraph(in, graph.PageRank) }
func connectedComponents(c *call, in []flow) flow { return c.onGraph(in, graph.ConnectedComponents) }
