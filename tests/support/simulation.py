"""The real watch loop and real files on a simulated clock, so that no test has to wait."""

import heapq
import itertools
import json
import os
import time
from pathlib import Path

from chainwatch.common.clock import SYSTEM_CLOCK, Clock
from chainwatch.watcher.assembly import create_watch_loop
from chainwatch.watcher.commands import UserCommand
from chainwatch.watcher.config import WatchConfig
from chainwatch.watcher.notifier import ChangeNotifier
from support.synthetic import append_emcee, generate_ar1_chain, write_emcee

CONVERGED_STEP_COUNT = 400  # of `draw_steps`
SIGNAL_OPTIONS = {"stop_file": "stop", "on_converged": ["true"]}  # that `list_signals` shows
HOUR = 3600
DAY = 86400


def draw_steps(step_count, seed=0, offset=0.0):
    """Independent draws of 16 walkers in two dimensions, and their log_prob."""
    chain, log_prob = generate_ar1_chain((step_count, 16, 2), tau=1, seed=seed)
    return chain + offset, log_prob


def draw_bimodal_steps(step_count, seed=0):
    """Independent draws of 32 walkers, half of which are in a distant second mode."""
    chain, log_prob = generate_ar1_chain((step_count, 32, 2), tau=1, seed=seed)
    chain[:, ::2] += 20
    return chain, log_prob


def read_json(path):
    return json.loads(Path(path).read_text())


class SimulatedClock(Clock):
    """Time passes only in `sleep`, which runs the actions that were scheduled for it."""

    def __init__(self):
        self.now = 0.0
        self._epoch_origin = time.time()
        self._actions = []
        self._action_ids = itertools.count()

    def get_time(self):
        return self.now

    def get_epoch_time(self):
        return self._epoch_origin + self.now

    def sleep(self, seconds):
        end_time = self.now + seconds
        while self.run_next_action(end_time):
            pass
        self.now = max(self.now, end_time)

    def schedule_action(self, action_time, action):
        heapq.heappush(self._actions, (action_time, next(self._action_ids), action))

    def run_next_action(self, end_time):
        if not self._actions or self._actions[0][0] > end_time:
            return False
        action_time, _, action = heapq.heappop(self._actions)
        self.now = max(self.now, action_time)
        action()
        return True


class SimulatedNotifier(ChangeNotifier):
    """Reports the paths that are added to ``changed_paths``, as a local file system would."""

    def __init__(self, clock):
        super().__init__(clock)
        self.changed_paths = set()
        self.wait_count = 0

    def wait_for_changes(self, timeout):
        self.wait_count += 1
        assert self.wait_count < 200_000, "the loop is spinning"
        end_time = self._clock.now + timeout
        while not self.changed_paths and self._clock.run_next_action(end_time):
            pass
        if not self.changed_paths:
            self._clock.now = max(self._clock.now, end_time)
        changed_paths = self.changed_paths
        self.changed_paths = set()
        return changed_paths


class Observation:
    """The result of ``function``. Reading it fails if the simulation ended before its time."""

    def __init__(self, function):
        self._function = function
        self._values = []

    @property
    def value(self):
        assert self._values, "the watch ended before the time of this observation"
        return self._values[0]

    def record_value(self):
        self._values.append(self._function())


class Simulation:
    """Schedule writes, call `run_watch` or any public function, and inspect the result.

    Until ``monkeypatch`` is undone, chainwatch uses the simulated clock and notifier, and records
    the user's commands instead of starting them. Writes cause no file event, as if they came from
    another node, unless ``has_events`` is set.
    """

    def __init__(self, monkeypatch):
        self.clock = SimulatedClock()
        self.notifier = SimulatedNotifier(self.clock)
        self.has_events = False
        self.updates = []  # of the latest watch
        self.loop = None
        self.command_variables = []  # the environment variables of each command that was started
        self._seeds = itertools.count(1)
        for name in ("get_time", "get_epoch_time", "sleep"):
            monkeypatch.setattr(SYSTEM_CLOCK, name, getattr(self.clock, name))
        monkeypatch.setattr("chainwatch.watcher.assembly.EventNotifier", lambda: self.notifier)
        monkeypatch.setattr(UserCommand, "start_process", self.command_variables.append)

    def schedule_action(self, action_time, action):
        """Run ``action`` at that time, or now if it is None."""
        if action_time is None:
            action()
        else:
            self.clock.schedule_action(action_time, action)

    def write_chain(self, path, steps, at_time=None, **backend_options):
        """Reset the chain. ``steps`` is a count, or a chain and its log_prob."""
        arrays = self._get_arrays(steps)
        self.schedule_action(
            at_time, lambda: self.touch_file(write_emcee(path, *arrays, **backend_options))
        )

    def append_steps(self, path, steps, at_time=None, name="mcmc"):
        arrays = self._get_arrays(steps)
        self.schedule_action(at_time, lambda: self.touch_file(append_emcee(path, *arrays, name)))

    def touch_file(self, path):
        os.utime(path, (self.clock.get_epoch_time(),) * 2)
        if self.has_events:
            self.notifier.changed_paths.add(os.path.realpath(path))

    def observe_value(self, action_time, function):
        """Return an `Observation` that holds ``function()`` once that time has come."""
        observation = Observation(function)
        self.schedule_action(action_time, observation.record_value)
        return observation

    def start_watch(self, files, each=False, count=None, memory_budget=None, **options):
        config = WatchConfig.from_options(options, each, count)
        self.updates = []
        self.loop = create_watch_loop(files, config, memory_budget=memory_budget)
        for update in self.loop.iterate_updates():
            self.updates.append(update)
            yield update

    def run_watch(self, files, **options):
        """Return the last report, or with ``each`` the last status of each fit."""
        for _ in self.start_watch(files, **options):
            pass
        statuses = self.loop.publisher.statuses
        return statuses if options.get("each") else statuses[""].report

    def get_states(self):
        return {name: status.state for name, status in self.loop.publisher.statuses.items()}

    def list_events(self, name=""):
        updates = (update for update in self.updates if update.status.name == name)
        return [event.kind for update in updates for event in update.events]

    def list_signals(self):
        """Return "stop" if the file of that name exists, and "command" for each command run."""
        stop_signals = ["stop"] if Path("stop").exists() else []
        return stop_signals + ["command"] * len(self.command_variables)

    def _get_arrays(self, steps):
        return draw_steps(steps, next(self._seeds)) if isinstance(steps, int) else steps
