"""The accumulators of all runs of one posterior, and the report that follows from them."""

from dataclasses import replace

from chainwatch.accumulator.adaptation import Adaptation
from chainwatch.accumulator.chain_accumulator import ChainAccumulator, choose_cut_columns
from chainwatch.accumulator.column_selection import ColumnSelection
from chainwatch.accumulator.layout import ChainLayout
from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.errors import InputError
from chainwatch.common.formatting import format_list
from chainwatch.convergence.evaluation import (
    ReadAllDraws,
    evaluate_convergence,
    is_persistently_blocked,
)
from chainwatch.convergence.report import Report
from chainwatch.convergence.run import Hold, Run
from chainwatch.monitor.config import MonitorConfig
from chainwatch.monitor.selection import select_columns


class FitEvaluator:
    """Owns one accumulator for each of ``source_count`` sources, once that has yielded a batch."""

    def __init__(self, user_config: MonitorConfig, source_count: int = 1) -> None:
        self.config = user_config  # merged with the chain's stored options once steps arrive
        self._user_config = user_config
        self._accumulators: list[ChainAccumulator | None] = [None] * source_count
        self._stored_choices: tuple[str, ...] = ()

    @property
    def accumulators(self) -> list[ChainAccumulator]:
        """Those of the sources that have begun."""
        return [accumulator for accumulator in self._accumulators if accumulator]

    @property
    def is_complete(self) -> bool:
        """Whether every source has begun."""
        return all(self._accumulators)

    @property
    def step_count(self) -> int:
        """The steps of the shortest source."""
        return min([item.step_count if item else 0 for item in self._accumulators])

    @property
    def selection(self) -> ColumnSelection:
        """What is evaluated, once a source has begun. One that has names gives them to all."""
        selections = (accumulator.selection for accumulator in self.accumulators)
        return max(selections, key=lambda selection: bool(selection.layout.names))

    @property
    def chain_ids(self) -> list[str | None]:
        return [item.chain_id if item else None for item in self._accumulators]

    @property
    def adaptation(self) -> Adaptation:
        """That of the first source."""
        return self._accumulators[0].adaptation if self._accumulators[0] else Adaptation()

    def add_batch(
        self, batch: StepBatch, source_index: int = 0, expected_step_count: int = 0
    ) -> None:
        """Add steps to a source. A batch that is refused changes no statistics."""
        accumulator = self._accumulators[source_index] or self._create_accumulator(batch.layout)
        _check_same_layout(batch.layout, accumulator.selection.layout)
        accumulator.add_batch(batch, expected_step_count)
        self._accumulators[source_index] = accumulator

    def reset_source(self, source_index: int = 0) -> None:
        self._accumulators[source_index] = None

    def build_runs(self) -> list[Run]:
        """Return each run that has begun, in the form that the verdict takes."""
        accumulators = self.accumulators
        names = self.selection.names
        cut_columns = choose_cut_columns(accumulators)
        return [run for item in accumulators for run in _build_runs(item, names, cut_columns)]

    def compute_report(self, read_all_draws: ReadAllDraws) -> Report:
        """Evaluate all runs. Only the rank statistics of warmed-up chains call the argument."""
        if not self.is_complete:
            return Report(criteria=self.config.criteria)
        selection = self.selection
        all_draws = read_all_draws if selection.layout.is_warmed_up else None
        return replace(
            evaluate_convergence(self.build_runs(), self.config.criteria, all_draws),
            skipped_walkers=selection.skipped_walkers,
            skipped_params=selection.skipped_params,
            stored_choices=self._stored_choices,
            failed_calls=sum(item.adaptation.failed_call_count for item in self.accumulators),
        )

    def is_persistently_blocked(self, report: Report) -> bool:
        """Return whether more steps are unlikely to remove a blocking problem of ``report``."""
        return report.blocked and is_persistently_blocked(report, self.build_runs())

    def _create_accumulator(self, layout: ChainLayout) -> ChainAccumulator:
        other_layouts = [accumulator.selection.layout for accumulator in self.accumulators]
        for other_layout in other_layouts:
            _check_same_posterior(layout, other_layout)
        # The first run's stored options apply to all, but each has its own skipped walkers.
        stored = dict((other_layouts or [layout])[0].stored_options)
        stored["skip_walkers"] = layout.stored_options.get("skip_walkers")
        self.config = self._user_config.merge_stored_options(stored, layout)
        relaxed_names = self.config.criteria.get_relaxed_names()
        relaxed_names += [name for name in ("skip_walkers", "params") if stored.get(name)]
        descriptions = [
            f"{name}={stored[name]}"
            for name in relaxed_names
            if not self._user_config.is_option_set(name)
        ]
        earlier_descriptions = self._stored_choices if other_layouts else ()
        self._stored_choices = tuple(dict.fromkeys([*earlier_descriptions, *descriptions]))
        return ChainAccumulator(select_columns(self.config, layout))


def _build_runs(
    accumulator: ChainAccumulator, names: tuple[str, ...], cut_columns: list[int]
) -> list[Run]:
    selection = accumulator.selection
    layout = selection.layout
    adaptation = accumulator.adaptation
    sampled_count = layout.parameter_count - layout.derived_count
    # Steps of a hold that steering never released are burn-in once other moves have taken over.
    is_hold_abandoned = 0 < adaptation.hold_until_step < accumulator.step_count
    skipped_snapshot = accumulator.take_skipped_snapshot(cut_columns)
    snapshots = accumulator.take_snapshots(cut_columns)
    return [
        Run(
            snapshot=snapshot,
            names=names,
            sampled_count=sum(index < sampled_count for index in selection.column_indices),
            periods={names[index]: period for index, period in selection.periods.items()},
            is_ensemble=layout.walker_count > 1 and not layout.is_independent,
            walker_indices=selection.walker_indices[walkers],
            skipped_walkers=selection.skipped_walkers,
            skipped_snapshot=skipped_snapshot,
            is_warmed_up=layout.is_warmed_up,
            warm_up_step_count=accumulator.warm_up_step_count if layout.is_warmed_up else 0,
            nuts_stats=nuts_stats,
            min_burn_in=adaptation.hold_until_step if is_hold_abandoned else adaptation.burn_in,
            hold=_describe_hold(accumulator),
            is_adaptive=bool(adaptation.move_state),
        )
        for walkers, snapshot, nuts_stats in zip(
            selection.run_slices, snapshots, accumulator.nuts_stats, strict=True
        )
    ]


def _describe_hold(accumulator: ChainAccumulator) -> Hold | None:
    adaptation = accumulator.adaptation
    if not 0 < accumulator.step_count <= adaptation.hold_until_step:
        return None
    activity = "finding the peak"
    if adaptation.tail_parameter_index >= 0:
        name = accumulator.selection.all_names[adaptation.tail_parameter_index]
        activity = f"exploring a tail of {name}"
    return Hold("steering", adaptation.hold_until_step, f"steering is still {activity}")


def _check_same_layout(layout: ChainLayout, previous: ChainLayout) -> None:
    shape = (layout.walker_count, layout.column_count)
    expected_shape = (previous.walker_count, previous.column_count)
    if shape != expected_shape:
        raise InputError(f"expected {expected_shape} (walkers, parameters) as before, not {shape}")
    if layout.has_log_prob != previous.has_log_prob:
        raise InputError("log_prob must come with every step or with none")


def _check_same_posterior(layout: ChainLayout, other: ChainLayout) -> None:
    conclusion = "so they are not runs of one posterior (see --each)"
    if layout.is_warmed_up != other.is_warmed_up:
        raise InputError("it is from another sampler than the other runs; check them separately")
    if layout.column_count != other.column_count:
        raise InputError(
            f"it has {layout.column_count} parameters and another run has {other.column_count}, "
            f"{conclusion}"
        )
    if layout.names and other.names and layout.names != other.names:
        raise InputError(
            f"it has {format_list(layout.names)} and another {format_list(other.names)}, "
            f"{conclusion}"
        )
