"""What runs on the devices: the compiled pass, and the optimiser."""
