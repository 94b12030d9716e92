"""Programs that the benchmark times. Each runs in the environment of its own toolkit."""
