"""What the layers of `ackrec.nn` compute."""

from collections.abc import Sequence
from types import ModuleType

from ackrec.formulas import Array, Layer


def attended(ops: ModuleType, layer: Layer, embeddings: Sequence[Array]) -> tuple[Array, Array]:
    """The embeddings as `MetapathAttention` fuses them, and the (metapaths, nodes) weights."""
    # Never stacked: on a large platform each copy is hundreds of megabytes.
    weights = ops.softmax(ops.tanh(ops.stack([nodes @ layer.query for nodes in embeddings])))
    fused = weights[0, :, None] * embeddings[0]
    for weight, nodes in zip(weights[1:], embeddings[1:], strict=True):
        ops.add_product_(fused, weight[:, None], nodes)
    return fused, weights


def concatenated(ops: ModuleType, layer: Layer, embeddings: Sequence[Array]) -> tuple[Array, None]:
    """The embeddings as `MetapathConcatenation` fuses them. It has no weights to return."""
    return ops.linear(ops.cat(list(embeddings), 1), layer.project.weight), None


def learner_side(
    ops: ModuleType, layer: Layer, factors: Array, embeddings: Array, traits: Array
) -> Array:
    """The learners' vectors in an `ExtendedFactorisation`."""
    return ops.cat([factors, layer.learner_beta * embeddings, layer.concept_beta * traits], 1)


def concept_side(ops: ModuleType, layer: Layer, embeddings: Array, scale: Array) -> Array:
    """The concepts' vectors in an `ExtendedFactorisation`."""
    return ops.cat([layer.concept_factors * scale, layer.concept_traits * scale, embeddings], 1)
