import dataclasses
import json
import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from netexp_core import Design, InputError, Network, choose_design
from netexp_core.design.coins import Coins
from netexp_core.design.plan import Plan
from netexp_registry.population import Population
from netexp_registry.reading.account import FileAccount
from netexp_registry.spec import Spec
from netexp_registry.store.basis import Basis, design_settings, differences
from netexp_registry.store.designs import MANIFEST, load_design, load_draw, save_design, save_draw

BASIS = Basis(settings={}, analysis={}, seed=2**63 - 1, inputs=[], versions={})
WHOLE = [5, -3, 2**62, 0, 9, 11]
MIXED = ["007", 7, "NA", "é'\"", "9" * 30, "x"]


def stored(tmp_path, design, covariates=None):
    accounts = (FileAccount("units", "units.csv", 7, 6, 0, {"blank": 1}),)
    population = Population(design.network, covariates or {}, {}, accounts)
    save_design(tmp_path / "design", design, population, BASIS)
    return tmp_path / "design", population


@pytest.mark.parametrize("ids", [WHOLE, MIXED])
@pytest.mark.parametrize("ties", [{}, {"weight": [0.1, 2, 1 / 3, 1], "layer": list("aabb"), "directed": True}, None])
def test_a_design_and_its_draw_come_back_exactly(tmp_path, ids, ties):
    network = Network.without_ties(ids) if ties is None else Network.from_edges(ids[:4], ids[1:5], ids=ids, **ties)
    coins = Coins(np.array([3, 0, 0, 1, 2, 2]), np.array([0, 0, 0, 1]), np.array([[1 / 3] * 3, [0.5, 0.3, 0.2]]))
    design = Design(network, coins, ("it's", "1", "0"), Plan("exposure", 0.3, 2.0))
    covariates = {
        "unit_id": np.array([1.5, np.nan, 0, 0, 1 / 7, 2]),
        "Kind": np.array(["1", None, "01", "None", "1", "1.0"], dtype=object),
        "kind": np.array([None] * 6, dtype=object),
    }
    folder, population = stored(tmp_path, design, covariates)
    assignment = design.assign(1)
    save_draw(folder, assignment, population)

    back = load_design(folder)
    assert_array_equal(load_draw(folder, back.design).landed, assignment.landed)
    assert (back.design.arms, back.design.plan, back.design.choice) == (design.arms, design.plan, None)
    for field in dataclasses.fields(coins):
        assert_array_equal(getattr(back.design.coins, field.name), getattr(coins, field.name))
    found = back.design.network
    assert_array_equal(found.ids, network.ids)
    assert_array_equal(found.rank, network.rank)
    assert (found.directed, found.row_counts) == (network.directed, network.row_counts)
    for name, matrix in {"": network.adjacency, **network.layers}.items():
        assert_array_equal(found.layers.get(name, found.adjacency).toarray(), matrix.toarray(), strict=True)
    assert list(found.layers) == list(network.layers)
    for name, values in covariates.items():
        assert_array_equal(back.population.covariates[name], values, strict=True)
    assert back.population.accounts == population.accounts


def test_the_manifest_is_strict_json_that_tolerates_other_versions(tmp_path):
    design = choose_design(Network.without_ties(range(40)), spillover=0.1)
    design = dataclasses.replace(design, choice=dataclasses.replace(design.choice, threshold=math.inf))
    folder, _ = stored(tmp_path, design)
    content = json.loads((folder / MANIFEST).read_text(), parse_constant=pytest.fail)
    content["choice"]["added_later"] = 1
    content["plan"] = {}
    (folder / MANIFEST).write_text(json.dumps(content))
    back = load_design(folder).design
    assert (back.choice, back.plan) == (design.choice, Plan())

    (folder / MANIFEST).write_text(json.dumps(content | {"format": content["format"] + 1}))
    with pytest.raises(InputError, match="later version"):
        load_design(folder)


def test_a_setting_newer_than_the_lock_differs_only_once_it_leaves_its_default():
    def spec(**design):
        return Spec(name="a", network={"edges": "e.csv"}, design={"spillover": 0.1, **design})

    settings = design_settings(spec())
    del settings["design.method"]
    basis = BASIS.model_copy(update={"settings": settings})
    assert differences(basis, spec()) == []
    assert differences(basis, spec(method="cluster")) == ['`design.method` was not set and is now "cluster"']
