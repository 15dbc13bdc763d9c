"""Plans as values: nodes, their properties, placement and rules. No SQL text, Arrow or Ray."""
