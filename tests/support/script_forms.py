"""Ways in which users' scripts call emcee, each of which chainwatch must leave unchanged.

A form is the body of a script that starts with `FORM_PREAMBLE`. It must print and write the same
with chainwatch as without. Under `RELAXED_CRITERIA_OPTIONS`, a run converges after about a third
of its steps.
"""

from pathlib import Path

import h5py
import numpy as np

RELAXED_CRITERIA_OPTIONS = {"rhat": 2, "taus": 0, "ess": 0}
# The one attribute that chainwatch adds to a file. It holds the criteria.
STORED_CONFIG_ATTRIBUTE = "chainwatch_choices"

FORM_PREAMBLE = """
import copy, hashlib, multiprocessing, os, pickle, shutil, signal
import emcee, h5py, numpy as np
from emcee.backends import HDFBackend

nwalkers = 16
ndim = 2
nsteps = 400
np.random.seed(1)

def log_prob(coords):
    return -0.5 * np.sum(coords**2, axis=-1)

def create_sampler(
    path=None, function=log_prob, sampler_type=emcee.EnsembleSampler, options={}, **storage
):
    np.random.rand()
    backend = path and HDFBackend(path, **storage)
    return sampler_type(nwalkers, ndim, function, backend=backend, **{"vectorize": True} | options)

def print_digest(*values):
    for value in map(np.asarray, values):
        print(value.shape, value.dtype, hashlib.sha1(value.tobytes()).hexdigest())

p0 = np.random.randn(nwalkers, ndim)
sampler = create_sampler()
"""

_RUN_MCMC = "sampler.run_mcmc(p0, nsteps)\n"
_USE_FILE = "sampler = create_sampler('run.h5')\n"

IN_MEMORY_FORMS = {
    "discard and thin": _RUN_MCMC
    + "print_digest(sampler.get_chain(discard=300, thin=15, flat=True))",
    "a discard past the end": _RUN_MCMC + "print_digest(sampler.get_chain(discard=500))",
    "a slice in the older layout": _RUN_MCMC
    + "print_digest(sampler.chain[:, 300:, :], sampler.flatchain)",
    "a slice in a lambda": _RUN_MCMC
    + "get_tail = lambda sampler: sampler.get_chain()[350:]\nprint_digest(get_tail(sampler))",
    "a fixed reshape": _RUN_MCMC
    + "print_digest(sampler.get_chain().reshape(nwalkers * nsteps, ndim))",
    "acceptance and random state": _RUN_MCMC
    + "print_digest(sampler.acceptance_fraction, sampler.random_state[1], np.random.rand())",
    "tau of a short chain": _RUN_MCMC
    + """
try:
    sampler.get_autocorr_time()
except emcee.autocorr.AutocorrError as error:
    print_digest(error.tau)
""",
    "two temperatures": """
temperature = 2
sampler = create_sampler(function=lambda coords: log_prob(coords) / temperature)
state = sampler.run_mcmc(p0, nsteps)
temperature = 1
sampler.run_mcmc(state.coords, nsteps)
print_digest(sampler.get_chain(discard=450))
""",
    "burn-in, reset and production": """
state = sampler.run_mcmc(p0, nsteps)
sampler.reset()
sampler.run_mcmc(state, nsteps)
print_digest(sampler.get_chain())
""",
    "a new ball at the best point": """
pos, prob, _ = sampler.run_mcmc(p0, 50)
sampler.reset()
sampler.run_mcmc(pos[prob.argmax()] + 1e-3 * p0, nsteps)
print_digest(sampler.get_chain())
""",
    "a burn-in that is not stored": """
sampler.run_mcmc(sampler.run_mcmc(p0, 200, store=False), nsteps)
print_digest(sampler.get_chain())
""",
    "chunks": """
for chunk in range(20):
    sampler.run_mcmc(None if chunk else p0, 20)
print_digest(sampler.get_chain(discard=300))
""",
    "an array filled in a loop": """
result = np.zeros((nsteps, nwalkers, ndim))
for step, state in enumerate(sampler.sample(p0, iterations=nsteps)):
    result[step] = state.coords
print_digest(result)
""",
    "a sum over the count": """
total = sum(state.coords for state in sampler.sample(p0, iterations=nsteps, store=False))
print_digest(total / nsteps)
""",
    "steps taken one by one": """
steps = sampler.sample(p0, iterations=nsteps)
print_digest([next(steps).coords.copy() for _ in range(nsteps)])
""",
    "an unbounded generator": """
stream = sampler.sample(p0, iterations=None, store=False)
print_digest([state.log_prob.copy() for _, state in zip(range(nsteps), stream)])
""",
    "emcee's monitoring tutorial": """
for sample in sampler.sample(p0, iterations=100_000):
    if sampler.iteration % 100:
        continue
    if np.all(sampler.iteration > 20 * sampler.get_autocorr_time(tol=0)):
        break
print_digest(sampler.get_chain(discard=100))
""",
    "a loop, then a call from the earlier state": """
sampler.run_mcmc(p0, 50)
list(sampler.sample(sampler.get_last_sample(), iterations=200))
sampler.run_mcmc(None, 50)
print_digest(sampler.get_chain())
""",
    "thin_by": "sampler.run_mcmc(p0, 250, thin_by=2)\nprint_digest(sampler.get_chain())",
    "the old thin": "sampler.run_mcmc(p0, 501, thin=2)\nprint_digest(sampler.get_chain())",
    "mixed moves": """
moves = [(emcee.moves.DEMove(), 0.8), (emcee.moves.StretchMove(), 0.2)]
sampler = create_sampler(options={"moves": moves})
sampler.run_mcmc(p0, nsteps, tune=True)
print_digest(sampler.get_chain())
""",
    "a noisy model that counts its calls": """
calls = []
def model(coords):
    calls.append(1)
    return log_prob(coords) + 0.1 * np.random.randn(len(coords))
sampler = create_sampler(function=model)
sampler.run_mcmc(sampler.run_mcmc(p0, nsteps), nsteps)
print_digest(sampler.get_chain(), len(calls))
""",
    "a pickle and a copy continue": _RUN_MCMC
    + """
for other in (pickle.loads(pickle.dumps(sampler)), copy.deepcopy(sampler)):
    other.run_mcmc(None, 50)
    print_digest(other.get_chain(discard=420))
""",
    "interleaved samplers": """
samplers = [sampler, create_sampler(), create_sampler()]
states = [p0, -p0, p0[::-1]]
for _ in range(8):
    states = [sampler.run_mcmc(state, 50) for sampler, state in zip(samplers, states)]
print_digest(np.stack([sampler.get_chain() for sampler in samplers]))
""",
    "interleaved generators": """
other = create_sampler()
list(zip(sampler.sample(p0, iterations=nsteps), other.sample(-p0, iterations=nsteps)))
print_digest([sampler.get_chain(), other.get_chain()])
""",
    "a sampler sent through a pool": """
def advance(sampler):
    sampler.run_mcmc(None if sampler.iteration else p0, 100)
    return sampler
samplers = [sampler, create_sampler()]
with multiprocessing.get_context("fork").Pool(2) as pool:
    for _ in range(4):
        samplers = pool.map(advance, samplers)
print_digest([sampler.get_chain() for sampler in samplers])
""",
    "lmfit": """
import lmfit
minimizer = lmfit.Minimizer(lambda p: np.array([p["a"], p["b"]]), lmfit.create_params(a=1, b=1))
fit = minimizer.emcee(steps=nsteps, burn=300, thin=5, nwalkers=8, seed=1, progress=False)
print_digest(fit.chain, fit.nfev, fit.params["a"].stderr)
""",
}

FILE_FORMS = {
    "the file is reopened": _USE_FILE
    + "sampler.run_mcmc(p0, 180)\n"
    + "print_digest(HDFBackend('run.h5', read_only=True).get_chain(discard=160))",
    "h5py reads the whole dataset": _USE_FILE
    + """
sampler.run_mcmc(p0, 180)
with h5py.File("run.h5") as file:
    print_digest(file["mcmc/chain"][...], file["mcmc/accepted"])
""",
    "gzip, float32 and a nested group": """
sampler = create_sampler("run.h5", name="fits/b", compression="gzip", dtype=np.float32)
sampler.run_mcmc(p0, 300)
print_digest(sampler.get_chain())
""",
    "blobs with a type": """
options = {"vectorize": False, "blobs_dtype": [("total", float), ("tag", "S3")]}
model = lambda coords: (log_prob(coords), coords.sum(), "tag")
sampler = create_sampler("run.h5", model, options=options)
sampler.run_mcmc(p0, 30)
print_digest(sampler.get_blobs())
""",
    "blobs that are arrays": """
model = lambda coords: (log_prob(coords), coords**2)
sampler = create_sampler("run.h5", model, options={"vectorize": False}, compression="lzf")
sampler.run_mcmc(sampler.run_mcmc(p0, 15), 15)
print_digest(sampler.get_blobs())
""",
    "blobs added after the first run": _USE_FILE
    + """
state = sampler.run_mcmc(p0, 5)
model = lambda coords: (log_prob(coords), 1.0)
try:
    create_sampler("run.h5", model, options={"vectorize": False}).run_mcmc(p0, 5)
except ValueError as error:
    print(error)
""",
    "resumed by a new sampler": _USE_FILE
    + """
sampler.run_mcmc(p0, 30)
print_digest(create_sampler("run.h5").run_mcmc(None, 20).coords)
""",
    "resumed after steps that are not stored": """
create_sampler("other.h5").run_mcmc(p0, 20)
shutil.copy("other.h5", "run.h5")
sampler = create_sampler("run.h5")
sampler.run_mcmc(None, 10, store=False)
print_digest(sampler.run_mcmc(None, 20).coords)
""",
    "reset on the file": _USE_FILE
    + """
state = sampler.run_mcmc(p0, 50)
sampler.backend.reset(nwalkers, ndim)
print_digest(sampler.run_mcmc(state, 30).coords)
""",
    "interleaved groups": """
samplers = [create_sampler("run.h5", name=name) for name in "ab"]
for chunk in range(10):
    print_digest(*[sampler.run_mcmc(None if chunk else p0, 2).coords for sampler in samplers])
""",
    "one step a call": _USE_FILE
    + "for _ in range(20):\n    p0 = sampler.run_mcmc(p0, 1)\n    print_digest(sampler.iteration)",
    "h5py reads within the loop": _USE_FILE
    + """
for step, state in enumerate(sampler.sample(p0, iterations=60)):
    with h5py.File("run.h5", "r") as file:
        chain = file["mcmc/chain"]
        print_digest(file["mcmc"].attrs["iteration"], chain[step], chain.shape)
""",
    "h5py writes within the loop": _USE_FILE
    + """
for step, state in enumerate(sampler.sample(p0, iterations=40)):
    with h5py.File("run.h5", "a") as file:
        file[f"notes/{step}"] = state.coords.mean()
        file["mcmc"].attrs["best"] = state.log_prob.max()
""",
    "a copy within the loop": _USE_FILE
    + """
for step, _ in enumerate(sampler.sample(p0, iterations=60)):
    if step % 25 == 7:
        shutil.copy("run.h5", f"backup{step}.h5")
""",
    "a break from a referenced generator": _USE_FILE
    + """
steps = sampler.sample(p0, iterations=200)
for step, state in enumerate(steps):
    if step == 19:
        break
print_digest(HDFBackend("run.h5").iteration)
sampler.run_mcmc(state, 20)
del steps
print_digest(sampler.run_mcmc(None, 5).coords)
""",
    "a break from an unreferenced generator": _USE_FILE
    + """
for step, _ in enumerate(sampler.sample(p0, iterations=1000)):
    if step == 30:
        break
""",
    "a file kept open to write": """
file = h5py.File("run.h5", "a")
sampler = create_sampler("run.h5")
sampler.run_mcmc(p0, 30)
sampler.run_mcmc(None, 20)
print_digest(file["mcmc/chain"][...])
file["data"] = p0
file.close()
""",
    "a group kept open to write": _USE_FILE
    + """
group = h5py.File("run.h5", "r+")["mcmc"]
for _ in sampler.sample(p0, iterations=30):
    print_digest(group.attrs["iteration"])
print_digest(sampler.run_mcmc(p0, 30).coords, group["log_prob"][...])
group.file.close()
""",
    "an unclosed read handle": _USE_FILE
    + """
sampler.run_mcmc(p0, 20)
group = h5py.File("run.h5")["mcmc"]
try:
    sampler.run_mcmc(None, nsteps)
except OSError as error:
    print(error)
print_digest(sampler.get_chain())
group.file.close()
""",
    "a model that anneals by the iteration": """
model = lambda coords: log_prob(coords) / max(1, 5 - sampler.iteration / 10)
sampler = create_sampler("run.h5", model)
sampler.run_mcmc(p0, 60)
print_digest(sampler.get_chain())
""",
    "a model that pickles its backend": """
def model(coords):
    pickles.append(pickle.dumps(sampler.backend))
    return log_prob(coords)
pickles = []
sampler = create_sampler("run.h5", model)
sampler.run_mcmc(p0, 10)
print(b"chainwatch." in pickles[-1], "open" in vars(pickle.loads(pickles[-1])))
""",
    "a signal handler that copies the file": """
calls = iter(range(10**6))
def model(coords):
    if next(calls) == 81:
        signal.raise_signal(signal.SIGUSR1)
    return log_prob(coords)
previous_handler = signal.signal(signal.SIGUSR1, lambda *_: shutil.copy("run.h5", "backup.h5"))
create_sampler("run.h5", model).run_mcmc(p0, 100)
signal.signal(signal.SIGUSR1, previous_handler)
""",
    "a model that raises": """
calls = iter(range(10**6))
sampler = create_sampler("run.h5", lambda coords: log_prob(coords) + 0 / (next(calls) - 99))
try:
    sampler.run_mcmc(p0, nsteps)
except ZeroDivisionError:
    print_digest(sampler.get_chain())
""",
    "a subclass that reads the file at each step": """
class InspectingSampler(emcee.EnsembleSampler):
    def sample(self, *args, **kwargs):
        for state in super().sample(*args, **kwargs):
            with h5py.File(self.backend.filename) as file:
                print_digest(file["mcmc"].attrs["iteration"])
            yield state
create_sampler("run.h5", sampler_type=InspectingSampler).run_mcmc(p0, 30)
""",
    "a backend with its own open": """
class LatestFormatBackend(HDFBackend):
    def open(self, mode="r"):
        return h5py.File(self.filename, mode, libver="latest")
sampler = emcee.EnsembleSampler(nwalkers, ndim, log_prob, backend=LatestFormatBackend("run.h5"))
print_digest(sampler.run_mcmc(sampler.run_mcmc(p0, 30), 20).coords)
""",
    "a backend that stores more": """
class CountingBackend(HDFBackend):
    def save_step(self, state, accepted):
        super().save_step(state, accepted)
        with self.open("a") as file:
            file[self.name].attrs["moved"] = accepted.sum()
emcee.EnsembleSampler(nwalkers, ndim, log_prob, backend=CountingBackend("run.h5")).run_mcmc(p0, 30)
""",
    "a link to another file": """
create_sampler("real.h5").run_mcmc(p0, 10)
with h5py.File("run.h5", "w") as file:
    file["mcmc"] = h5py.ExternalLink("real.h5", "mcmc")
print_digest(create_sampler("run.h5").run_mcmc(None, 30).coords)
""",
    "a temporary backend": """
with emcee.backends.TempHDFBackend() as backend:
    emcee.EnsembleSampler(nwalkers, ndim, log_prob, backend=backend).run_mcmc(p0, 50)
    print_digest(backend.get_chain())
""",
    "the file is moved between fits": """
for name in ("a.h5", "b.h5"):
    create_sampler("run.h5").run_mcmc(p0, 50)
    os.rename("run.h5", name)
""",
}

SCRIPT_FORMS = IN_MEMORY_FORMS | FILE_FORMS


def snapshot_directory(directory):
    """Return each file's name with, for an HDF5 file, all of its contents, to compare with ==."""
    return {
        path.name: _snapshot_hdf5_file(path) if path.suffix == ".h5" else None
        for path in Path(directory).iterdir()
    }


def _snapshot_hdf5_file(path):
    with h5py.File(path) as file:
        node_names = []
        file.visit(node_names.append)
        return {name: _snapshot_hdf5_node(file[name]) for name in node_names}


def _snapshot_hdf5_node(node):
    attribute_names = node.attrs.keys() - {STORED_CONFIG_ATTRIBUTE}
    snapshot = {"attributes": {name: _snapshot_array(node.attrs[name]) for name in attribute_names}}
    if isinstance(node, h5py.Dataset):
        snapshot["chunks"] = node.chunks
        snapshot["compression"] = node.compression
        snapshot["data"] = _snapshot_array(node[...])
    return snapshot


def _snapshot_array(values):
    array = np.asarray(values)
    return {"dtype": array.dtype, "shape": array.shape, "bytes": array.tobytes()}
