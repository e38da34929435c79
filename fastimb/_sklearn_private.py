"""Every private name of scikit-learn that fastimb relies on."""

from typing import Any


def store_requests(estimator: Any, requests: Any) -> None:
    """Keep metadata requests where `get_metadata_routing` and `clone` look for them."""
    estimator._metadata_request = requests
