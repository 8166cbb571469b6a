"""The objects of R's MR packages."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from mrbma import DataError, read


def test_mrmvinput():
    # Made-up values, saved by R with saveRDS(ascii = TRUE) from an S4 class with the same slots.
    data = read(Path(__file__).with_name("mrmvinput.rds"))
    assert data.beta_exposure.to_dict("list") == {"LDL": [0.1, 0.2, 0.3], "HDL": [0.3, -0.1, 0.2]}
    assert (data.outcome, data.se_outcome.to_dict()) == ("CAD", {"rs1": 0.02, "rs2": 0.02, "rs3": 0.03})
    assert data.ld.loc["rs2"].tolist() == [-0.2, 1, 0.1]


def mv_harmonise_data():
    labels = {"dim_0": ["rs1", "rs2", "rs3"], "dim_1": ["id-1", "id-2"]}
    return {
        "exposure_beta": xr.DataArray([[0.1, 0.3], [0.2, -0.1], [0.3, 0.2]], labels),
        "exposure_se": xr.DataArray([[0.01, 0.02]] * 3, labels),
        "outcome_beta": np.array([0.05, 0.11, 0.01]),
        "outcome_se": np.array([0.02, 0.02, 0.03]),
        "expname": pd.DataFrame({"id.exposure": ["id-2", "id-1"], "exposure": ["LDL", "HDL"]}),
        "outname": pd.DataFrame({"id.outcome": ["id-3"], "outcome": ["CAD"]}),
    }


def test_mv_harmonise_data_is_joined_by_id():
    data = read(mv_harmonise_data())
    assert data.beta_exposure.loc["rs2"].to_dict() == {"HDL": 0.2, "LDL": -0.1}
    assert data.se_exposure.loc["rs2"].to_dict() == {"HDL": 0.01, "LDL": 0.02}
    assert data.outcome == "CAD"


@pytest.mark.parametrize(
    "change",
    [{"outcome_se": np.ones(2)}, {"expname": pd.DataFrame({"id.exposure": ["id-2"], "exposure": ["LDL"]})}],
)
def test_parts_that_do_not_fit(change):
    with pytest.raises(DataError, match="do not fit together"):
        read(mv_harmonise_data() | change)


def test_a_list_of_vectors_and_tables():
    parts = {"amd_beta": [0.1, 0.2], "amd_se": [0.1, 0.1], "betaX": pd.DataFrame({"beta_Ala": [0.3, -0.2]})}
    data = read(parts)
    assert (data.outcome, data.beta_exposure.to_dict("list")) == ("amd", {"Ala": [0.3, -0.2]})
    with pytest.raises(DataError, match="a row for each variant"):
        read(parts | {"n": [1, 2, 3]})
