"""What the end-to-end tests share: the two ends of a pipeline, and the program between them."""
