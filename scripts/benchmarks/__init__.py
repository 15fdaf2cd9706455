"""The comparisons that scripts/bench runs. Each takes a Lab and returns its figures by name."""
