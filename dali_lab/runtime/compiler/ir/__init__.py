"""The intermediate form of a pipeline function, and its printer."""
