"""The pseudo-density of curves: metrics, kernel sums over them, and the bandwidth."""
