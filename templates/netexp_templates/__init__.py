"""HTML pages and their charts. Nothing here computes a statistic."""
