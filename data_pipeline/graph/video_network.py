"""A network whose videos stand in for its concepts, so that a model of concepts ranks videos."""

from functools import cached_property

from scipy import sparse

from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Network
from data_pipeline.graph.steps import Steps
from data_pipeline.graph.targets import VIDEOS
from data_pipeline.graph.timeline import Timeline


class VideoNetwork(Network):
    """Each video is a concept that only it teaches. The items and histories are those of `base`."""

    def __init__(self, base: Network) -> None:
        super().__init__(base.dataset)
        self.base, self.concepts = base, base.videos

    def relation(self, source: str, target: str) -> sparse.csr_array:
        if {source, target} == {"V", "K"}:
            return self.once("VK", lambda: self.item_concepts[: self.videos])
        if source == target:
            return sparse.csr_array((self.videos, self.videos))
        return self.base.relation(source.replace("K", "V"), target.replace("K", "V"))

    @cached_property
    def item_concepts(self) -> sparse.csr_array:
        return VIDEOS.item_columns(self.base)

    @cached_property
    def item_courses(self) -> sparse.csr_array:
        return self.base.item_courses

    @cached_property
    def meetings(self) -> sparse.csr_array:
        return self.base.dataset.counts("views")

    @cached_property
    def histories(self) -> Histories:
        return self.base.histories

    @cached_property
    def ordinary_activity(self) -> Timeline:
        return self.base.ordinary_activity

    @cached_property
    def steps(self) -> Steps:
        return VIDEOS.steps(self.base)


def by_video(network: Network) -> VideoNetwork:
    """The network's one `VideoNetwork`."""
    return network.once("by video", lambda: VideoNetwork(network))
