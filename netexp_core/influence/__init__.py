"""Inference when units depend on each other."""
