from .callback.attachment.attach import attach as attach
from .callback.pymc import pymc_callback as pymc_callback
from .callback.run import run as run
from .callback.run import sample as sample
from .callback.zeus import zeus_callback as zeus_callback
from .convergence.criteria import Criteria as Criteria
from .convergence.records import Problem as Problem
from .convergence.report import Report as Report
from .monitor.check import check as check
from .monitor.check_each import check_each as check_each
from .monitor.monitor import Monitor as Monitor
from .posterior.auto_burnin import auto_burnin as auto_burnin
from .posterior.evidence import evidence as evidence
from .posterior.plot import plot as plot
from .posterior.samples import samples as samples
from .posterior.summary import summary as summary
from .stats.intervals import hpd_interval as hpd_interval
from .stats.intervals import one_sided_limit as one_sided_limit
from .stats.intervals import posterior_summary as posterior_summary
from .stats.rhat import split_rhat as split_rhat
from .stats.rhat import walker_group_rhat as walker_group_rhat
from .watcher.background import start_watcher as start_watcher
from .watcher.watch import watch as watch

__version__: str
