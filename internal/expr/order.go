package expr

import (
	"slices"
	"strings"
)

// sortGraph orders the vertices of a graph so that each follows those that its
// edges lead to, and otherwise keeps their order. If there is a cycle it
// returns that instead, as a path whose last vertex leads to its first.
func sortGraph(vertices int, edges func(from int) []int) (order, cycle []int) {
	const unseen, onPath, done = 0, 1, 2
	state := make([]uint8, vertices)
	order = make([]int, 0, vertices)
	var path []int
	var visit func(v int) bool
	visit = func(v int) bool {
		switch state[v] {
		case onPath:
			cycle = path[slices.Index(path, v):]
			return false
		case unseen:
			state[v], path = onPath, append(path, v)
			for _, next := range edges(v) {
				if !visit(next) {
					return false
				}
			}
			state[v], path, order = done, path[:len(path)-1], append(order, v)
		}
		return true
	}
	for v := range vertices {
		if !visit(v) {
			return nil, cycle
		}
	}
	return order, nil
}

// linksShown is how many links of a cycle an error names.
const linksShown = 20

// describeCycle joins the words for each link of a cycle.
func describeCycle(cycle []int, link func(from, to int) string) string {
	var links []string
	for i, from := range cycle {
		switch last := len(cycle) - 1; {
		case i < linksShown-1 || i == last:
			links = append(links, link(from, cycle[(i+1)%len(cycle)]))
		case i == linksShown-1:
			links = append(links, "…")
		}
	}
	return strings.Join(links, ", ")
}
