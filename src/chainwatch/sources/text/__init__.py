"""The text formats: CmdStan, Cobaya, CosmoMC and MontePython."""
