"""The same work done without Thalweg, as fast as we could write it."""
