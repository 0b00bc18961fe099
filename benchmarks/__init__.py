"""Speed and accuracy beside other mixture software. Run ``uv run python -m benchmarks``."""
