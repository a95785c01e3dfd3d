"""Whether a graph can carry a defence. The conditions are necessary ones: passing them promises no accuracy."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from peermix.aggregators.mean import Mean
from peermix.schedule import Stage
from peermix.spec import Spec
from peermix.topologies.graph import name_agents


@dataclass(frozen=True)
class Verdict:
    carries: bool
    reason: str


def judge(spec: Spec, stage: Stage) -> Verdict:
    graph, honest, rule = stage.graphs[0], ~stage.corrupt, f"`{spec.aggregator.kind}`"
    if isinstance(spec.aggregator, Mean):
        return Verdict(False, "`mean` is no defence: one corrupt agent can move everyone anywhere")
    among_honest = sparse.csr_array(graph.matrix()[honest][:, honest])
    if (parts := sparse.csgraph.connected_components(among_honest, connection="strong")[0]) > 1:
        return Verdict(False, f"the corrupt agents cut the honest ones into {parts} parts")
    tolerated = spec.aggregator.tolerates(graph.degrees)
    if spec.adversary:
        faced = np.bincount(graph.receivers[stage.corrupt[graph.senders]], minlength=graph.agents)
        if (exposed := np.flatnonzero(honest & (faced > tolerated))).size:
            return Verdict(False, f"{rule} cannot withstand the corrupt neighbours of {name_agents(exposed)}")
        tolerated = tolerated[honest & (faced > 0)]
    elif (exposed := np.flatnonzero(tolerated == 0)).size:
        return Verdict(False, f"there are too few neighbours for {rule} at {name_agents(exposed)}")
    least = int(tolerated.min())
    who = "every agent under attack" if spec.adversary else "every agent"
    return Verdict(True, f"with {rule}, {who} has the links to outvote {least} corrupt neighbour{'s' * (least > 1)}")
