"""./dev bench: Varve's speed targets, each measured beside its peer in the same run."""
