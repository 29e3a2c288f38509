"""An adaptive emcee move, which proposes from a mixture that it fits to the chain.

Start at ``move``. The package is imported only for a run with ``steer=True``. Its terms:

move, step
    A move updates every walker once. A step is stored in the chain, after ``thin_by`` moves.
rows
    Steps as one array of shape (steps, walkers, parameters + 1). The last column is log_prob.
epoch
    The steps between two scheduled fits of the proposal, during which the proposal is constant.
extent
    The lower and upper bounds, of shape (2, parameters), of the model calls with high log_prob.
hold
    The steps during which the verdict must wait, as the proposal may miss part of the posterior.
"""
