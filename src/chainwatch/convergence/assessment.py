"""Everything that the verdict on a fit rests on, and its conversion to a report."""

from collections.abc import Sequence
from dataclasses import dataclass

from chainwatch.convergence.criteria import Criteria
from chainwatch.convergence.estimates import Estimates, compute_estimates
from chainwatch.convergence.fit import Fit
from chainwatch.convergence.forecast import Forecast, compute_forecast
from chainwatch.convergence.records import Doubt, Problem, Requirement
from chainwatch.convergence.report import Report
from chainwatch.convergence.requirements import build_requirements


@dataclass(frozen=True)
class Assessment:
    """A fit with its estimates, its progress towards the criteria, and its failed checks."""

    fit: Fit
    criteria: Criteria
    estimates: Estimates
    requirements: Sequence[Requirement]
    doubts: Sequence[Doubt]

    @classmethod
    def from_fit(cls, fit: Fit, criteria: Criteria, doubts: Sequence[Doubt]) -> Assessment:
        doubt_kinds = {doubt.kind for doubt in doubts}
        estimates = compute_estimates(fit, doubt_kinds)
        requirements = build_requirements(fit, estimates, criteria, doubt_kinds)
        return cls(fit, criteria, estimates, requirements, doubts)

    @property
    def is_passing(self) -> bool:
        return not (self.doubts or self._list_unmet_conditions())

    def build_report(self, problems: Sequence[Problem], runs: Sequence[Report] = ()) -> Report:
        """Return the report with the diagnosed ``problems``, and the reports on its ``runs``."""
        fit = self.fit
        estimates = self.estimates
        blocking_kinds = [problem.kind for problem in problems if problem.blocking]
        # Once a cause is known, the doubts are only its symptoms.
        doubts = () if blocking_kinds else tuple(self.doubts)
        doubt_kinds = [doubt.kind for doubt in doubts]
        waiting_for = [*blocking_kinds, *self._list_unmet_conditions(), *doubt_kinds]
        if not waiting_for:
            forecast = Forecast(steps_left=0)
        elif blocking_kinds:
            forecast = Forecast()
        else:
            forecast = compute_forecast(fit, self.requirements)
        step_count = fit.shortest_run.step_count
        fixed_flags = zip(fit.names, estimates.is_fixed.tolist(), strict=True)
        return Report(
            converged=not waiting_for,
            steps=step_count,
            criteria=self.criteria,
            names=fit.names,
            burn_in=max(run.burn_in for run in fit.runs if run.burn_in <= step_count),
            thin=estimates.thin,
            window=self._get_window_bounds(),
            rhat=estimates.rhat,
            tau=estimates.tau,
            ess=estimates.ess,
            taus=estimates.tau_count,
            median=estimates.median,
            low=estimates.low,
            high=estimates.high,
            problems=tuple(problems),
            doubts=doubts,
            requirements=tuple(self.requirements),
            waiting_for=tuple(dict.fromkeys(waiting_for)),
            delay=forecast.delay,
            fixed=tuple(name for name, is_fixed in fixed_flags if is_fixed),
            periodic=dict(fit.shortest_run.periods),
            warmed_up=fit.shortest_run.is_warmed_up,
            divergences=fit.divergence_count,
            steps_left=forecast.steps_left,
            steps_left_is_lower_bound=forecast.is_lower_bound,
            runs=tuple(runs),
        )

    def _list_unmet_conditions(self) -> list[str]:
        """Return the names of the unmet requirements and of the holds."""
        names = ["steps"]
        if self.fit.windows:
            names = [requirement.name for requirement in self.requirements if not requirement.met]
        return names + [run.hold.name for run in self.fit.runs if run.hold]

    def _get_window_bounds(self) -> tuple[int, int]:
        if not self.fit.windows:
            return 0, 0
        window = self.fit.shortest_run_window
        offset = self.fit.shortest_run.warm_up_step_count
        return offset + window.start_step, offset + window.stop_step
