"""What the command line does. Its arguments are declared in ``pymc_mixtures_command``."""
