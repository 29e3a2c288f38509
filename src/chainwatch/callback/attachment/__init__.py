"""`attach`: monitor emcee where a library or an unmodified script owns the sampling loop.

`emcee_patch` routes each call of ``sample`` to the innermost `AttachedBlock`. Its `FitMatcher`
finds the `ScriptFit` that the call continues, and that fit's `EarlyStopPolicy` decides whether the
call may return before its last step.
"""
