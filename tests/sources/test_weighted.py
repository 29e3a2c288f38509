"""The weighted text chains of Cobaya, CosmoMC and MontePython."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import yaml

import chainwatch
from chainwatch.accumulator.block_accumulator import BlockAccumulator
from chainwatch.monitor.source_reader import SourceReader
from support.chain_files import (
    expand_weights,
    format_rows,
    get_weighted_tables,
    write_cobaya_chains,
    write_cosmomc_chains,
)
from support.synthetic import write_cobaya


@pytest.fixture
def tables():
    return get_weighted_tables()


@pytest.fixture
def short_table(tables):
    return tables[0][:300]


@pytest.mark.parametrize("batch_count", [1, 7, 400])
def test_weighted_rows_give_same_snapshot_as_repeated_steps(tables, batch_count):
    table = tables[0].copy()
    table[100, 0] = 5000  # a weight that spans several blocks
    table[200, 1] = np.nan
    steps = expand_weights(table)
    step_accumulator = BlockAccumulator(1, 2, True)
    step_accumulator.add_steps(steps[:, None, 2:], steps[:, 1:2])
    row_accumulator = BlockAccumulator(1, 2, True)
    for rows in np.array_split(table, batch_count):
        row_accumulator.add_weighted_rows(rows[:, [2, 3, 1]], rows[:, 0].astype(int))

    actual_fields = dict(vars(row_accumulator.take_snapshot()))
    expected_fields = dict(vars(step_accumulator.take_snapshot()))
    block_pairs = zip(actual_fields.pop("blocks"), expected_fields.pop("blocks"), strict=True)
    for actual, expected in block_pairs:
        np.testing.assert_allclose(actual, expected, atol=1e-8)
    for name, expected in expected_fields.items():
        np.testing.assert_allclose(actual_fields[name], expected, atol=1e-8, err_msg=name)


@pytest.mark.parametrize(
    ("write_chains", "expected_labels"),
    [(write_cobaya_chains, {}), (write_cosmomc_chains, {"x0": r"$\Omega_{\rm m}$"})],
    ids=["cobaya", "cosmomc"],
)
def test_root_name_gives_statistics_of_steps_after_burn_in(tables, write_chains, expected_labels):
    write_chains(tables)
    report = chainwatch.check("run")
    assert report.converged
    assert report.names == ("x0", "x1")
    assert report.problems == ()
    assert [run.steps for run in report.runs] == [table[:, 0].sum() for table in tables]

    pairs = zip(tables, report.runs, strict=True)
    retained_steps = np.vstack([expand_weights(table)[run.burn_in :] for table, run in pairs])
    assert retained_steps[:, 1].max() < 15
    draws = chainwatch.samples("run", thin=1)
    np.testing.assert_allclose(draws, retained_steps[:, 2:], rtol=0, atol=1e-6)

    summary = chainwatch.summary("run")
    row = summary["parameters"]["x1"]
    assert row["mean"] == pytest.approx(retained_steps[:, 3].mean(), abs=1e-6)
    assert row["upper_limit"] == pytest.approx(np.quantile(retained_steps[:, 3], 0.95), abs=1e-6)
    assert summary["labels"] == expected_labels


TEXT_EDITS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "tabs and blank lines": lambda text: re.sub(" +", "\t", text).replace("\n", "\t\n\n"),
    "byte order mark": lambda text: "\ufeff" + text,
    "no last newline": str.rstrip,
    "comments": lambda text: text.replace("\n", "\n# a comment\n", 50),
    "partial last row": lambda text: text + text.splitlines()[-1][:-4],
}


@pytest.mark.parametrize("edit", TEXT_EDITS)
@pytest.mark.parametrize("write_chains", [write_cobaya_chains, write_cosmomc_chains])
def test_summary_is_unchanged_by_editor_formatting(short_table, write_chains, edit):
    (path,) = map(Path, write_chains([short_table]))
    expected = chainwatch.summary("run")
    path.write_bytes(TEXT_EDITS[edit](path.read_text()).encode())
    assert chainwatch.summary("run") == expected


def test_reader_follows_chains_that_appear_one_by_one(tables):
    paths = [Path(path) for path in write_cobaya_chains(tables)]
    contents = [path.read_bytes() for path in paths]
    expected = chainwatch.check("run")
    for path in paths:
        path.unlink()
    reader = SourceReader.from_options("run")
    growth_bytes = 20_011  # a prime, so that polls end anywhere in a row
    for size in range(0, len(contents[-1]) + growth_bytes, growth_bytes):
        started_count = size // 50_000
        for path, content in zip(paths[:started_count], contents, strict=False):
            path.write_bytes(content[:size])
        reader.poll_sources()
    assert str(reader.compute_report()) == str(expected)
    assert list(chainwatch.watch("run", timeout=60))[-1].converged


def test_reader_reads_last_line_again_when_it_grows(short_table):
    """A last line without a newline is accepted if it looks complete, which can be wrong."""
    (path,) = map(Path, write_cosmomc_chains([short_table]))
    content = path.read_bytes().rstrip()
    path.write_bytes(content)
    reader = SourceReader.from_options("run")
    reader.poll_sources()
    assert reader.compute_report().steps == short_table[:, 0].sum()
    path.write_bytes(content + b"0\n")
    reader.poll_sources()
    assert reader.compute_report() == chainwatch.check("run")


def test_huge_weight_is_not_expanded(short_table):
    table = short_table.copy()
    table[200, 0] = 1e13
    path = write_cobaya("run.1.txt", table)
    report = chainwatch.check(path)
    assert not report.converged
    assert report.steps == table[:, 0].sum()
    assert chainwatch.summary(path)["parameters"]["x0"]["median"] == pytest.approx(table[200, 2])


def test_montepython_burn_in_ends_at_last_proposal_update(tables):
    os.mkdir("out")
    Path("out/2026-01-01_9_.paramnames").write_text("x0\tx_0\nx1\tx_1\n")
    update_line = "# After 9 accepted steps: update proposal with max(R-1) = 0.9 \n"
    for number, table in enumerate(tables, 1):
        sections = map(format_rows, np.split(table, [300, 1000]))
        Path(f"out/2026-01-01_9__{number}.txt").write_text(update_line.join(sections))
    expected_burn_ins = [table[:1000, 0].sum() for table in tables]
    for source in ("out", "out/", "out/2026-01-01_9_"):
        assert [run.burn_in for run in chainwatch.check(source).runs] == expected_burn_ins
    retained_steps = np.vstack([expand_weights(table[1000:]) for table in tables])
    mean = chainwatch.summary("out")["parameters"]["x1"]["mean"]
    assert mean == pytest.approx(retained_steps[:, 3].mean())


def test_montepython_chains_of_unrelated_start_are_separate_runs(tables):
    os.mkdir("fit")
    for root, table in zip(["day1_9_", "day2_9_"], tables, strict=False):
        Path(f"fit/{root}.paramnames").write_text("a\nb\n")
        Path(f"fit/{root}_1.txt").write_text(format_rows(table[:200]))
    assert len(chainwatch.check("fit").runs) == 2


def test_chain_whose_name_ends_in_number_uses_own_paramnames(short_table):
    np.savetxt("planck_2018.txt", short_table)
    Path("planck.paramnames").write_text("another\nfit\n")
    Path("planck_2018.paramnames").write_text("h\nn_s\n")
    assert chainwatch.check("planck_2018.txt").names == ("h", "n_s")


@pytest.mark.parametrize(
    "prior",
    [{"min": 0, "max": 360}, [0, 360], {"loc": 0, "scale": 360}],
    ids=["min and max", "list", "loc and scale"],
)
def test_cobaya_settings_give_periods_and_labels(tables, prior):
    label = r"\log(10^{10} A_\mathrm{s}) + " * 4 + "1"  # long enough for YAML to wrap it
    params = {"x0": {"prior": prior, "periodic": True}, "x1": {"latex": label}, "constant": 3}
    Path("run.updated.yaml").write_text(yaml.dump({"params": params}, width=50))
    wrapped_tables = [table.copy() for table in tables]
    for table in wrapped_tables:
        table[:, 2] %= 360
    write_cobaya_chains(wrapped_tables)
    draws = chainwatch.samples("run")
    assert draws.report.converged
    assert draws.report.periodic == {"x0": 360}
    assert draws.labels == {"x1": f"${label}$"}
    assert draws["x0"].std() < 2


def test_check_names_invalid_cobaya_settings(short_table):
    write_cobaya_chains([short_table])
    Path("run.updated.yaml").write_text("params: [\n")
    with pytest.raises(ValueError, match=r"run\.updated\.yaml cannot be read"):
        chainwatch.check("run")


@pytest.mark.parametrize("path", ["chain.txt", "chain_1.txt"])
def test_check_refuses_cosmosis_header(short_table, path):
    np.savetxt(path, short_table, header="cosmo--h0\tcosmo--n_s\tprior\tpost\nsampler=emcee")
    with pytest.raises(ValueError, match="its header is not Cobaya's"):
        chainwatch.check(path)


def test_check_refuses_unnumbered_table_without_paramnames(short_table):
    np.savetxt("table.txt", short_table)
    with pytest.raises(ValueError, match=r"no \.paramnames"):
        chainwatch.check("table.txt")


def test_check_refuses_fractional_weight():
    with pytest.raises(ValueError, match=r"weight of 0\.5.*reweighted"):
        chainwatch.check(write_cobaya("run.1.txt", np.full((1, 4), 0.5)))


def test_check_detects_temperature_from_columns(tables):
    with pytest.raises(ValueError, match="temperature of 2"):
        chainwatch.check(write_cobaya("run.1.txt", tables[0], temperature=2))


@pytest.mark.parametrize(
    ("settings_path", "settings"),
    [
        ("run.updated.yaml", "sampler:\n  mcmc:\n    temperature: 3\n"),
        ("run.properties.ini", "temperature = 3\n"),
    ],
    ids=["cobaya", "cosmomc"],
)
def test_check_refuses_temperature_in_settings(short_table, settings_path, settings):
    write_cobaya_chains([short_table])
    Path(settings_path).write_text(settings)
    with pytest.raises(ValueError, match="temperature of 3"):
        chainwatch.check("run")


def test_check_accepts_parameter_named_temperature(short_table):
    write_cobaya_chains([short_table])
    Path("run.updated.yaml").write_text("params:\n  temperature: 2.7\nsampler:\n  mcmc:\n")
    assert chainwatch.check("run").steps == short_table[:, 0].sum()
