"""The stages of an experiment. Each is a plain function of a job, and is safe to repeat."""
