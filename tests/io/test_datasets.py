"""`datasets.amd`, never with the network."""

import shutil

import pandas as pd
import pytest
import requests
from shared_files import shared

from mrbma import datasets, read


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise requests.ConnectionError("no route")

    monkeypatch.setattr(requests.Session, "send", refuse)
    monkeypatch.setenv("MRBMA_DATA_DIR", str(tmp_path))


def test_from_the_cache(tmp_path):
    shutil.copy(shared("data/amd_example"), tmp_path)
    data, expected = datasets.amd(), read(shared("data/amd.csv"))
    pd.testing.assert_frame_equal(data.beta_exposure, expected.beta_exposure)
    pd.testing.assert_series_equal(data.se_outcome, expected.se_outcome)
    pd.testing.assert_series_equal(data.annotation["gene"], expected.annotation["gene"])


@pytest.mark.parametrize("damaged_copy", [False, True])
def test_offline_it_says_where_to_put_the_file(damaged_copy, tmp_path):
    if damaged_copy:
        (tmp_path / "amd_example").write_text("not the file")
    with pytest.raises(OSError, match=r"offline, fetch https://.*/amd_example") as caught:
        datasets.amd()
    assert str(tmp_path / "amd_example") in str(caught.value)
