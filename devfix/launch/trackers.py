"""Puts offline the experiment trackers that cannot start without their server's real answers.

This only lets the program go on. What keeps a run out of every tracker is the sandbox.
"""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from devfix.common.addresses import Address

_SWITCHES = (
    # The variable that names the server, the usual server, and what puts the tracker offline.
    ("WANDB_BASE_URL", "https://api.wandb.ai", {"WANDB_MODE": "disabled"}),
    ("CLEARML_API_HOST", "https://api.clear.ml", {"CLEARML_OFFLINE_MODE": "1"}),
    ("", "https://app.neptune.ai", {"NEPTUNE_MODE": "debug"}),
)
_ON_THE_MLFLOW_SERVER = (
    *("MLFLOW_REGISTRY_URI", "MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID", "MLFLOW_ACTIVE_MODEL_ID"),
    *("MLFLOW_WORKSPACE", "MLFLOW_TRACING_DESTINATION"),
)


def kept_offline(environment: dict[str, str], allowed: Iterable[str], temporary: Path) -> dict[str, str]:
    """A tracker whose server is allowed stays as it is."""
    # By host alone, since a database's address may leave out its port.
    hosts = [Address(Address.parse(each).host) for each in allowed]

    def is_allowed(url: str) -> bool:
        with contextlib.suppress(ValueError):
            return Address.of_url(url).is_among(hosts)
        return False

    for variable, usual, switch in _SWITCHES:
        if not is_allowed(environment.get(variable) or usual):
            environment = environment | switch
    store = environment.get("MLFLOW_TRACKING_URI", "")
    if _is_local(store) or is_allowed(store):
        return environment
    # MLflow has no switch, so it gets an empty store. A database would need SQLAlchemy.
    kept = {name: value for name, value in environment.items() if name not in _ON_THE_MLFLOW_SERVER}
    return kept | {"MLFLOW_TRACKING_URI": (temporary / "mlruns").as_uri(), "MLFLOW_ALLOW_FILE_STORE": "true"}


def _is_local(uri: str) -> bool:
    scheme, colon, _ = uri.partition(":")
    return scheme in ("file", "sqlite") if colon else not uri.startswith("databricks")
