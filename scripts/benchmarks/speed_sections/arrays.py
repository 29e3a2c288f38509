"""The speed of reports and statistics on chains in memory."""

import chainwatch
from speed_sections.measurement import measure_min_seconds, measure_seconds, print_comparison
from speed_sections.textbook import compute_textbook_rhat, compute_textbook_tau
from support.synthetic import generate_ar1_chain

# A shape, and how many copies of that chain the monitor receives.
REPORT_CASES = [
    ((1000, 8, 2), 1),
    ((3000, 32, 5), 1),
    ((100_000, 32, 10), 1),
    ((100_000, 32, 10), 10),
    ((20_000, 200, 30), 1),
    ((1000, 1000, 100), 1),
]
SMALL_REPORT_SHAPE = (600, 32, 5)  # one fit of a job array
SMALL_REPORT_REPEAT_COUNT = 50
CONVERGED_TAU = 5  # 120 tau in 600 steps
UNCONVERGED_TAU = 50  # about that of the stretch move on a Gaussian of this size
BATCH_SHAPES = [(1000, 8, 2), (100_000, 32, 10), (5000, 200, 30)]
SPLIT_RHAT_SHAPE = (100_000, 4, 50)
HPD_DRAW_COUNT = 5_000_000
SUMMARY_SHAPES = [(1000, 8, 2), (5000, 32, 5), (50_000, 32, 5), (3000, 200, 30)]


def _generate_converged_chain(shape, max_tau):
    """Return a chain of at least 60 tau, and its log_prob."""
    return generate_ar1_chain(shape, tau=min(max_tau, shape[0] / 60))


def _check_with_textbook(chain):
    compute_textbook_tau(chain[len(chain) // 2 :])
    compute_textbook_rhat(chain)


def benchmark_report():
    """One more step and an uncached report, against emcee's tau and a batch R-hat."""
    for shape, copy_count in REPORT_CASES:
        _compare_report(shape, copy_count)


def _compare_report(shape, copy_count):
    chain, log_prob = _generate_converged_chain(shape, max_tau=120)
    monitor = chainwatch.Monitor()
    for _ in range(copy_count):
        monitor.extend(chain, log_prob)

    def report_after_new_step():
        monitor.extend(chain[-1:], log_prob[-1:])
        monitor.report()

    (seconds,) = measure_min_seconds(report_after_new_step, repeat_count=10)
    (peer_seconds,) = measure_min_seconds(lambda: _check_with_textbook(chain), repeat_count=2)
    peer = "tau + R-hat" if copy_count == 1 else f"tau + R-hat (1/{copy_count})"
    print_comparison("report", (shape[0] * copy_count, *shape[1:]), seconds, peer, peer_seconds)


def benchmark_small_report():
    """One uncached report on 600 x 32 x 5, both converged and not yet converged."""
    _compare_small_report(CONVERGED_TAU, is_converged=True)
    _compare_small_report(UNCONVERGED_TAU, is_converged=False)


def _compare_small_report(tau, is_converged):
    chain, log_prob = generate_ar1_chain(SMALL_REPORT_SHAPE, tau)

    def measure_report_seconds():
        monitor = chainwatch.Monitor()
        monitor.extend(chain[:-2], log_prob[:-2])
        monitor.extend(chain[-2:-1], log_prob[-2:-1])
        monitor.report()  # grows the accumulator's arrays, which is no part of a report
        monitor.extend(chain[-1:], log_prob[-1:])  # invalidates the cached report
        seconds = measure_seconds(monitor.report)
        assert monitor.report().converged == is_converged, monitor.report()
        return seconds

    seconds = min(measure_report_seconds() for _ in range(SMALL_REPORT_REPEAT_COUNT))
    (peer_seconds,) = measure_min_seconds(lambda: _check_with_textbook(chain), repeat_count=10)
    note = f"({1000 * seconds:.2f} ms, {'converged' if is_converged else 'not converged'})"
    print_comparison("report", SMALL_REPORT_SHAPE, seconds, "tau + R-hat", peer_seconds, note)


def benchmark_batch_functions():
    """auto_burnin, the two R-hat functions and hpd_interval, against emcee, NumPy and ArviZ."""
    for shape in BATCH_SHAPES:
        chain, _ = _generate_converged_chain(shape, max_tau=60)
        _compare_auto_burnin(chain)
        _compare_walker_group_rhat(chain)
    chain, _ = generate_ar1_chain(SPLIT_RHAT_SHAPE, tau=5)
    chains = chain.swapaxes(0, 1).copy()
    _compare_split_rhat(chains)
    _compare_hpd_interval(chains.ravel()[:HPD_DRAW_COUNT])


def _compare_auto_burnin(chain):
    second_half = chain[len(chain) // 2 :]
    seconds, half_seconds, whole_seconds = measure_min_seconds(
        lambda: chainwatch.auto_burnin(chain),
        lambda: compute_textbook_tau(second_half),
        lambda: compute_textbook_tau(chain),
        repeat_count=2,
    )
    peer = "tau of the same half"
    note = f"({whole_seconds / seconds:.1f}x against tau of the whole chain)"
    print_comparison("auto_burnin", chain.shape, seconds, peer, half_seconds, note)


def _compare_walker_group_rhat(chain):
    seconds, peer_seconds = measure_min_seconds(
        lambda: chainwatch.walker_group_rhat(chain), lambda: compute_textbook_rhat(chain)
    )
    print_comparison("walker_group_rhat", chain.shape, seconds, "textbook numpy", peer_seconds)


def _compare_split_rhat(chains):
    import arviz

    seconds, peer_seconds = measure_min_seconds(
        lambda: chainwatch.split_rhat(chains),
        lambda: [arviz.rhat(draws, method="split") for draws in chains.transpose(2, 0, 1)],
    )
    print_comparison("split_rhat", SPLIT_RHAT_SHAPE, seconds, "arviz.rhat", peer_seconds)


def _compare_hpd_interval(draws):
    import arviz

    seconds, peer_seconds = measure_min_seconds(
        lambda: chainwatch.hpd_interval(draws), lambda: arviz.hdi(draws, 0.68)
    )
    print_comparison("hpd_interval", draws.shape, seconds, "arviz.hdi", peer_seconds)


def benchmark_summary():
    """The table of `summary`, against ArviZ's."""
    for shape in SUMMARY_SHAPES:
        _compare_summary(shape)


def _compare_summary(shape):
    import arviz

    chain, _ = _generate_converged_chain(shape, max_tau=60)
    posterior = {"x": chain.swapaxes(0, 1).copy()}
    seconds, peer_seconds = measure_min_seconds(
        lambda: chainwatch.summary(chain, burn_in=0),
        lambda: arviz.summary(posterior),
        repeat_count=2,
    )
    print_comparison("summary", shape, seconds, "arviz.summary", peer_seconds)
