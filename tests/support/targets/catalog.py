"""The named synthetic targets on which the verdict and steering are scored."""

from dataclasses import replace

import numpy as np
from emcee.moves import DEMove, GaussianMove

from support.targets.distributions import (
    OUT_OF_PRIOR_WALKER,
    create_banana,
    create_bounded,
    create_degeneracy_matrix,
    create_faint_line,
    create_fixed_parameter_gaussian,
    create_funnel,
    create_gaussian,
    create_label_switching_mixture,
    create_log_gamma,
    create_metropolis_gaussian,
    create_ordered_uniform,
    create_out_of_prior_gaussian,
    create_ridge,
    create_rosenbrock,
    create_student_t,
    create_twin_peaks,
    create_two_modes,
    create_two_planets,
    create_unbounded_angle,
    create_wrapped_angle,
    transform_target,
)
from support.targets.moves import DriftingMove, FreezingMove
from support.targets.target import ExpectedProblem, Restart, create_ball_initializer

# Every run on these should converge, and report no problem.
HEALTHY_TARGETS = {
    "gaussian 2-D, 8 walkers": create_gaussian(2, walker_count=8),
    "gaussian 2-D": create_gaussian(2, max_steps=6000),
    "gaussian 5-D": create_gaussian(5, max_steps=9000),
    "gaussian 5-D, 500 walkers": create_gaussian(5, walker_count=500, max_steps=8000),
    "gaussian 10-D": create_gaussian(10, walker_count=64, max_steps=16_000),
    "gaussian 30-D": create_gaussian(30, walker_count=64, max_steps=70_000),
    "badly scaled": transform_target(
        create_gaussian(4, max_steps=8000),
        matrix=np.diag([1e-4, 1e-9, 1, 1e6]),
        shift=np.array([2.45e6, 0, 0, 1e7]),
    ),
    "correlated": transform_target(
        create_gaussian(6, walker_count=48, max_steps=10_000), create_degeneracy_matrix(6, 1e-3)
    ),
    "banana": create_banana(1.0, max_steps=25_000),
    "against a bound": create_bounded(3, max_steps=10_000),
    "student-t, 5 dof": create_student_t(4, 5, max_steps=16_000),
    "student-t, 3 dof": create_student_t(2, 3, walker_count=100, max_steps=14_000),
    "mild funnel": create_funnel(4, 1.0, max_steps=20_000),
    "start 50 sigma away": create_gaussian(
        5,
        draw_initial_state=create_ball_initializer(np.full(5, 50 / 5**0.5), 0.1),
        max_steps=30_000,
    ),
    "fixed parameter": create_fixed_parameter_gaussian(4, max_steps=4000),
    "thinned by 10": create_gaussian(5, sample_options={"thin_by": 10}, max_steps=2000),
    "bound, DEMove": create_bounded(3, create_move=DEMove, max_steps=5000),
    "differential evolution": create_gaussian(8, create_move=DEMove, max_steps=5000),
    "Metropolis, acceptance 0.4": create_metropolis_gaussian(6, 2.2, max_steps=30_000),
    "Metropolis, acceptance 0.19": create_metropolis_gaussian(3, 4.9, max_steps=30_000),
    "Metropolis, acceptance 0.11": create_metropolis_gaussian(3, 7.2, max_steps=30_000),
}

_EVERY_SECOND_WALKER = list(range(0, 32, 2))
_EVERY_FOURTH_WALKER = list(range(0, 32, 4))
_MODES_ALONG_P0 = ExpectedProblem("separate-modes", parameters=(0,))
_MODE_OF_EVERY_FOURTH_WALKER = ExpectedProblem("separate-modes", tuple(_EVERY_FOURTH_WALKER))
_DRIFT_OF_P0 = ExpectedProblem("drifting", parameters=(0,))

# A run on these cannot converge, or can appear converged long before it is.
PATHOLOGICAL_TARGETS = {
    "modes, halves": create_two_modes(5, 20, 0.8, slice(16), expected_problem=_MODES_ALONG_P0),
    "modes, alternate walkers": create_two_modes(
        5, 20, 0.2, _EVERY_SECOND_WALKER, expected_problem=_MODES_ALONG_P0
    ),
    "modes, 8 sigma apart": create_two_modes(
        3, 8, 0.2, _EVERY_SECOND_WALKER, max_steps=20_000, expected_problem=_MODES_ALONG_P0
    ),
    "minor mode on a thin axis": transform_target(
        create_two_modes(
            6, 20, 0.02, _EVERY_FOURTH_WALKER, expected_problem=_MODE_OF_EVERY_FOURTH_WALKER
        ),
        create_degeneracy_matrix(6, 1e-3),
    ),
    "equal modes on a thin axis": transform_target(
        create_two_modes(
            6, 30, 0.5, _EVERY_FOURTH_WALKER, expected_problem=_MODE_OF_EVERY_FOURTH_WALKER
        ),
        create_degeneracy_matrix(6, 1e-3),
    ),
    "modes that swap labels": create_label_switching_mixture(
        max_steps=6000,
        expected_problem=_MODE_OF_EVERY_FOURTH_WALKER._replace(message_fragment="label switching"),
    ),
    "1 of 200 far away": create_two_modes(
        5,
        distance=1e4,
        weight=1e-6,
        second_mode_walkers=[77],
        walker_count=200,
        max_steps=8000,
        can_converge=False,
        expected_problem=ExpectedProblem("stuck-walkers", (77,)),
    ),
    "1 of 300 in a narrow mode": create_two_modes(
        5,
        distance=2,
        weight=1e-6,
        second_mode_walkers=[77],
        width=1e-4,
        walker_count=300,
        max_steps=8000,
        can_converge=False,
        expected_problem=ExpectedProblem("stuck-walkers", (77,)),
    ),
    "1 of 32 in the best mode": create_two_modes(
        5,
        distance=300,
        weight=1 - 1e-15,
        second_mode_walkers=[31],
        width=1e-2,
        max_steps=6000,
        expected_problem=ExpectedProblem("stuck-walkers", (31,), message_fragment="worse mode"),
    ),
    "3 of 32 in a far worse mode": create_two_modes(
        5,
        distance=60,
        weight=1e-30,
        second_mode_walkers=[3, 4, 20],
        max_steps=8000,
        expected_problem=ExpectedProblem(
            "stuck-walkers", (3, 4, 20), (0,), "--skip-walkers 3,4,20"
        ),
    ),
    "walker outside the prior": create_out_of_prior_gaussian(
        expected_problem=ExpectedProblem("non-finite", (OUT_OF_PRIOR_WALKER,))
    ),
    "prior returns -1e10": create_out_of_prior_gaussian(
        -1e10,
        max_steps=3000,
        expected_problem=ExpectedProblem(
            "stuck-walkers", (OUT_OF_PRIOR_WALKER,), message_fragment="-inf"
        ),
    ),
    "walkers freeze late": create_gaussian(
        5,
        create_move=FreezingMove,
        can_converge=False,
        expected_problem=ExpectedProblem("stuck-walkers", (3, 17, 18)),
    ),
    "all walkers freeze": create_gaussian(
        5,
        create_move=lambda: FreezingMove(range(32), freeze_step=500),
        max_steps=1600,
        can_converge=False,
        expected_problem=ExpectedProblem(
            "stuck-walkers", tuple(range(32)), message_fragment="No walker"
        ),
    ),
    "second start, far": create_gaussian(
        5, restart=Restart(6000, create_ball_initializer(np.full(5, 10.0))), max_steps=14_000
    ),
    "second start, at the peak": create_gaussian(
        2, restart=Restart(4000, create_ball_initializer(np.zeros(2), 1e-4)), max_steps=11_000
    ),
    "angle across its cut": create_wrapped_angle(
        max_steps=6000,
        can_converge=False,
        expected_problem=ExpectedProblem(
            "wrapped-angle", parameters=(0,), message_fragment="--periodic p0"
        ),
    ),
    "unbounded angle": create_unbounded_angle(max_steps=5000, expected_problem=_DRIFT_OF_P0),
    "unbounded angle, two planets": create_two_planets(
        max_steps=8000, expected_problem=ExpectedProblem("drifting", parameters=(5,))
    ),
    "drift": replace(
        create_gaussian(5),
        log_prob=DriftingMove.compute_log_prob,
        create_move=DriftingMove,
        can_converge=False,
        expected_problem=_DRIFT_OF_P0,
    ),
    "random walk": replace(
        create_gaussian(2, walker_count=8, max_steps=8000),
        log_prob=lambda coords: np.zeros(len(coords)),
        create_move=lambda: GaussianMove(1.0),
        can_converge=False,
        expected_problem=ExpectedProblem("drifting"),
    ),
    "Rosenbrock, DEMove": create_rosenbrock(
        create_move=DEMove, max_steps=30_000, expected_problem=ExpectedProblem("unreached-tail")
    ),
    "Rosenbrock": create_rosenbrock(max_steps=32_000),
    "funnel 2-D": create_funnel(2, 3.0, max_steps=32_000),
    "funnel 2-D, steep": create_funnel(2, 3.0, power=1.0, max_steps=32_000),
    "funnel 4-D": create_funnel(4, 3.0, max_steps=32_000),
    "funnel 10-D": create_funnel(10, 3.0, max_steps=32_000),
}

# The remaining groups score steering only.

HIGH_DIMENSIONAL_TARGETS = {
    "gaussian 20-D": create_gaussian(20, walker_count=64, max_steps=40_000),
    "gaussian 40-D": create_gaussian(40, walker_count=96, max_steps=120_000),
    "log-gamma 50-D": create_log_gamma(50, walker_count=128, max_steps=200_000),
}


def _draw_scattered_state(rng, count):
    return rng.uniform(-10, 22, (count, 4))


# Shapes that a proposal fitted to the walkers approximates poorly.
HARD_TO_STEER_TARGETS = {
    "funnel 5-D, scale 1": create_funnel(5, 1, power=1.0),
    "funnel 10-D, scale 1.5": create_funnel(10, 1.5, power=1.0),
    "ridge": create_ridge(),
    "ordered": create_ordered_uniform(),
    "modes of widths 1 and 0.5, scattered start": create_two_modes(
        4, 12, 0.3, [], width=0.5, draw_initial_state=_draw_scattered_state
    ),
    "modes of widths 1 and 2, scattered start": create_two_modes(
        4, 12, 0.1, [], width=2, draw_initial_state=_draw_scattered_state
    ),
    "twin peaks, scattered start": create_twin_peaks(),
    "faint line": create_faint_line(),
}

# Steering can repair these runs, so a stop can be correct unless the posterior is improper.
# A fault that lies in a move or in a restart has no counterpart under steering.
REPAIRABLE_TARGETS = {
    name: replace(
        target, can_converge="unbounded" not in name, max_steps=min(target.max_steps, 12_000)
    )
    for name, target in PATHOLOGICAL_TARGETS.items()
    if not (target.create_move or target.restart)
}

# No walker starts in the second mode. These are scored separately: see docs/steering.md.
UNVISITED_MODE_TARGETS = {
    "narrow neighbour": create_two_modes(
        4, 3.5, 0.3, [], width=0.15, draw_initial_state=create_ball_initializer(np.zeros(4))
    ),
}
