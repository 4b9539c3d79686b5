//! Facts about a graph, in side tables. Nothing here changes a graph.
