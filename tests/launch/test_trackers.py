"""A program that uses a tracker runs to its end, and the tracker's server is sent nothing."""

import importlib.util
import sys

import pytest

from devfix.launch import trackers

MLFLOW = """
import os

import mlflow

assert "DISABLE_MLFLOW_INTEGRATION" not in os.environ  # With it, `report_to="mlflow"` raises in transformers.
mlflow.set_experiment("digits")
with mlflow.start_run() as run:
    mlflow.log_metric("loss", 0.5)
    mlflow.log_artifact("main.py")
client = mlflow.MlflowClient()
client.create_registered_model("classifier")
assert [each.data.metrics for each in client.search_runs([run.info.experiment_id])] == [{"loss": 0.5}]
"""
COMET = """
import comet_ml

for start in comet_ml.Experiment, comet_ml.start:
    experiment = start(api_key="key", project_name="digits")
    experiment.log_metric("loss", 0.5)
    experiment.log_artifact(comet_ml.Artifact("weights", "model"))
    experiment.end()
"""


@pytest.mark.parametrize(
    ("package", "code"), [("mlflow", MLFLOW), ("comet_ml", COMET)], ids=["mlflow", "comet"]
)
def test_the_program_passes_and_the_server_is_sent_nothing(project, service, monkeypatch, package, code):
    if not importlib.util.find_spec(package):
        pytest.skip(f"needs {package}")
    project.write("main.py", code)
    for name in "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "COMET_URL_OVERRIDE":
        monkeypatch.setenv(name, f"{service.url}/")
    monkeypatch.setenv("MLFLOW_RUN_ID", "0" * 32)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "7")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    assert project.trace("--", sys.executable, "main.py").succeeded
    assert {method for method, _ in service.requests} <= {"GET"}
    assert list(project.snapshot()) == ["main.py"]


@pytest.mark.parametrize(
    ("given", "allowed", "stays"),
    [
        ("sqlite:///runs.db", [], True),
        ("results/runs", [], True),
        ("http://mlflow.test:5000", ["mlflow.test:5000"], True),
        ("postgresql+psycopg2://db/runs", ["db:5432"], True),
        ("databricks", ["*"], True),
        ("databricks", [], False),
        ("http://mlflow.test:5000", ["db"], False),
    ],
)
def test_only_a_local_or_allowed_mlflow_store_stays(tmp_path, given, allowed, stays):
    variables = trackers.kept_offline({"MLFLOW_TRACKING_URI": given, "MLFLOW_RUN_ID": "1"}, allowed, tmp_path)
    assert variables["MLFLOW_TRACKING_URI"] == (given if stays else f"file://{tmp_path}/mlruns")
    assert ("MLFLOW_RUN_ID" in variables) == stays


def test_wandb_is_online_only_if_its_server_is_allowed(tmp_path):
    modes = [
        trackers.kept_offline({"WANDB_MODE": "online"}, allowed, tmp_path)["WANDB_MODE"]
        for allowed in ([], ["db"], ["api.wandb.ai:443"], ["*.wandb.ai"], ["*"])
    ]
    assert modes == ["disabled", "disabled", "online", "online", "online"]
