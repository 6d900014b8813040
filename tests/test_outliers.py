"""Planted faults, and the report."""

from html.parser import HTMLParser

import numpy as np
import pytest
from programs import CONFORMANCE, assert_close, column, refusal, run, stats
from systems import scatter, write_system

BIAS = {"C": -1030.5, "H": -13.6, "O": -2042.1}
HARTREE = 27.211386


def write_data(root, rng, systems=120, names=None):
    for index in range(systems):
        types, frames = rng.integers(0, 3, rng.integers(6, 14)), rng.integers(5, 12)
        noise = len(types) * (rng.normal(0, 0.004) + rng.normal(0, 0.01, frames))
        energy = np.array([*BIAS.values()])[types].sum() + noise
        name = (names or {}).get(index, f"{index:03d}")
        write_system(
            root / name, list(BIAS), types, coord=scatter(rng, frames, len(types)), energy=energy
        )
    return root


def change(system, edit):
    path = system / "set.000/energy.npy"
    np.save(path, edit(np.load(path).ravel(), len((system / "type.raw").read_text().split())))


def in_hartree(frame):
    return lambda energy, _: np.where(np.arange(len(energy)) == frame, energy / HARTREE, energy)


def listed(data, *words):
    return run("dpstats", data, *words, "--outliers", "-").stdout.splitlines()[1:]


def test_clean_data_has_nothing_apart(tmp_path, rng):
    write_data(tmp_path, rng)
    assert listed(tmp_path) == []
    assert_close(stats(tmp_path)["outliers"]["spread_per_atom"], 0.0108, 0.002)
    assert "No system or frame stands apart" in run("dpstats", tmp_path).stdout


@pytest.mark.parametrize("packed", [False, True])
def test_faults_are_found_even_where_they_bend_the_fit(tmp_path, rng, packed):
    data = write_data(tmp_path / "data", rng)
    change(data / "007", in_hartree(3))
    change(data / "050", lambda energy, atoms: energy + 0.06 * atoms)  # another DFT setting
    change(data / "090", lambda energy, _: energy / HARTREE)
    change(data / "100", lambda energy, atoms: energy + 0.2 * atoms * (np.arange(len(energy)) == 1))
    if packed:
        run("dppack", data, "-o", data := tmp_path / "a.h5")
    result = stats(data)
    assert abs(column(result, "bias") - [*BIAS.values()]).max() > 1
    assert sorted(listed(data)) == ["007\t3", "050", "090", "100\t1"]
    found = result["outliers"]
    assert [each["system"] for each in found["worst_systems"]] == ["090", "050"]
    worst = [(each["system"], each["frame"], each["apart"]) for each in found["worst_frames"]]
    assert worst[:2] == [("007", 3, True), ("100", 1, True)]
    assert not worst[2][2]
    assert_close(found["worst_frames"][1]["residual_per_atom"], 0.2, 0.04)


def test_the_list_leaves_them_out_of_both_programs(tmp_path, rng):
    data = write_data(tmp_path / "data", rng, names={5: "#5"})
    change(data / "007", in_hartree(3))
    change(data / "#5", lambda energy, _: energy / HARTREE)
    run("dpstats", data, "--outliers", tmp_path / "bad.txt")
    run("dppack", data, "--exclude-from", tmp_path / "bad.txt", "-o", tmp_path / "a.h5")
    for words in [data, "--exclude-from", tmp_path / "bad.txt"], [tmp_path / "a.h5"]:
        assert_close(column(stats(*words), "bias"), [*BIAS.values()], 0.01)


def test_a_missing_temporary_folder_says_what_to_do(tmp_path, rng):
    env = {"TMPDIR": str(tmp_path / "gone")}
    assert "--no-outliers" in refusal("dpstats", write_data(tmp_path, rng, 3), env=env)
    assert stats(tmp_path, "--no-outliers", env=env)["outliers"] is None


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_keeps_names_as_text(tmp_path, rng):
    name = "<img src=x onerror=alert(1)>&amp;\"'"
    data = write_data(tmp_path / name, rng, names={7: name})
    change(data / name, in_hartree(0))
    result = stats(data, CONFORMANCE / "dpa1.pt", "--report", tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    assert page.text.count(name) == 2  # in the warning, and among the worst frames
    assert f"{result['types'][0]['bias']:.6f}" in page.text
    assert page.tags.count("svg") == 3
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert not {"src", "href", "onerror"} & page.attributes


def test_the_report_does_not_grow_with_the_data(tmp_path, rng):
    for systems in 200, 1000:
        run(
            "dpstats",
            write_data(tmp_path / str(systems), rng, systems),
            "--report",
            tmp_path / f"{systems}.html",
        )
    assert (tmp_path / "1000.html").stat().st_size < 1.1 * (tmp_path / "200.html").stat().st_size
