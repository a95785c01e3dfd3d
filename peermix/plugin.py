"""All that a plugin imports from peermix. docs/plugins.md shows a kind for each slot."""

from peermix.aggregators.base import Aggregator
from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.arrays import Floats, Indices, Memory, Tensors
from peermix.attacks.base import Attack, Scene
from peermix.compressors.base import Compressor, Generators
from peermix.errors import InputError
from peermix.inbox import Inbox
from peermix.kinds import Count, Integer, Natural, NonNegative, Number, Positive, Share, SpecPath
from peermix.optimizers.base import Optimizer
from peermix.optimizers.schedules import Schedule
from peermix.primitives import row_sums, square_norms
from peermix.randomness import generator
from peermix.tasks.data.base import Data, Samples, Split
from peermix.tasks.models.base import Model
from peermix.tasks.partitions.base import Partition
from peermix.topologies.base import Topology

__all__ = [  # noqa: RUF022 (grouped by use)
    # Slots
    "Aggregator",
    "Algorithm",
    "Attack",
    "Compressor",
    "Data",
    "Model",
    "Optimizer",
    "Partition",
    "Schedule",
    "Topology",
    # What their methods take and return
    "Agents",
    "Exchange",
    "Floats",
    "Generators",
    "Inbox",
    "Indices",
    "Memory",
    "Samples",
    "Scene",
    "Split",
    "Tensors",
    # Types for keys
    "Count",
    "Integer",
    "Natural",
    "NonNegative",
    "Number",
    "Positive",
    "Share",
    "SpecPath",
    # Tools
    "InputError",
    "generator",
    "row_sums",
    "square_norms",
]
