"""Least squares with robust and cluster-robust inference."""
