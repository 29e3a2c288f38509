"""What runs in the sampler's process: `run`, `sample`, `attach`, and the zeus and PyMC callbacks.

A `SamplingSession` holds the options and outputs of one such call or block. Each chain in it is a
`MonitoredFit`, which feeds a monitor and decides when to stop. For emcee, a `SamplerCall` drives
one call of ``sample`` and sends its steps to the fit and to a `StepWriter`.
"""
