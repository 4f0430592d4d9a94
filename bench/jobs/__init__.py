"""One module a job, each with `measure(options)`, which returns its figures."""
