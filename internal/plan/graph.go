package plan

// A Graph is the operators of one job, each after its inputs.
type Graph struct {
	Operators []*Operator
	Outputs   []*Operator
}

// Relink makes the graph whole after the inputs of operators have changed. What no output needs is dropped.
func (g *Graph) Relink() error {
	g.Operators = nil
	seen := map[*Operator]bool{}
	var visit func(*Operator)
	visit = func(o *Operator) {
		if seen[o] {
			return
		}
		seen[o] = true
		o.Consumers = nil
		for _, input := range o.Inputs {
			visit(input)
		}
		for _, input := range o.Inputs {
			input.Consumers = append(input.Consumers, o)
		}
		o.Index = len(g.Operators)
		g.Operators = append(g.Operators, o)
	}
	for _, o := range g.Outputs {
		visit(o)
	}
	return g.findLoops()
}
