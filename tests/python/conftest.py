import warnings

import pytest


@pytest.fixture(autouse=True)
def in_empty_folder_without_warnings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    warnings.simplefilter("error")
