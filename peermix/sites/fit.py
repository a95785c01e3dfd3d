"""Whether the rest of a spec suits site-owned data."""

from peermix.algorithms.base import Algorithm
from peermix.optimizers.sgd import Sgd
from peermix.tasks.data.site import SiteData
from peermix.tasks.supervised import Supervised
lazy from peermix.spec import Spec


def site_data(spec: Spec) -> SiteData | None:
    return spec.task.data if isinstance(spec.task, Supervised) and isinstance(spec.task.data, SiteData) else None


def owned_data(spec: Spec) -> SiteData | None:
    """Only where the run is on real sites. A rehearsal is an ordinary run."""
    return data if (data := site_data(spec)) and not data.rehearse else None


def check_site_data(spec: Spec) -> None:
    """Raises a `ValueError`."""
    data, task, algorithm = site_data(spec), spec.task, spec.algorithm
    if not data or not isinstance(task, Supervised):
        return
    for key in ("sites", "rehearse"):
        if (listed := getattr(data, key)) and len(listed) != spec.agents:
            raise ValueError(f"agents: is {spec.agents}, but each site has one, and `{key}` lists {len(listed)}")
    if not spec.has_average and not task.test_data:
        raise ValueError(
            "task.test_data: is required, since these agents are compared by their outputs on one test set"
        )
    if getattr(algorithm, "send", None) == "probe" and not task.probe_data:
        raise ValueError("task.probe_data: is required, since sites have no inputs in common to show each other")
    if data.weight == "samples" and type(algorithm).learner is not Algorithm.learner:
        raise ValueError(f"task.data.weight: scales gradients, which `{algorithm.kind}` takes in a way of its own")
    if data.weight == "samples" and not isinstance(spec.optimizer, Sgd):
        raise ValueError(f"task.data.weight: scales gradients, which `{spec.optimizer.kind}` may undo; use `sgd`")
