"""From runs to numbers: intervals, curves, ranks and rates of growth."""
