"""Fitting a tracing model: early stopping, calibration and a refit on all the answers."""

from dataclasses import replace

import numpy as np

from ackrec.metrics.answers import log_losses
from ackrec.tracing.calibrated_model import CalibratedModel
from ackrec.tracing.calibration import Scaling, fit_scaling
from ackrec.tracing.histories import AnswerHistories, blocks
from ackrec.tracing.models.base import (
    QuestionEmbeddingSettings,
    TracerFitContext,
    TracerSettings,
    TracingModel,
)
from ackrec.tracing.question_encoder import (
    FOLDS,
    QuestionAttributes,
    fit_attributes,
    fit_encoder,
)
from ackrec.tracing.questions import Questions, concatenate_questions
from ackrec.tracing.text_encoder import TextEncoder
from ackrec.training.run import Curve, Run
from data_pipeline.tables.dataset import Dataset

_VALIDATION_SHARE = 0.1
_MOST_VALIDATION_ANSWERS = 100_000
_FEWEST_LEARNERS_TO_VALIDATE = 5
_EPOCHS_WITHOUT_VALIDATION = 5
_SMALLEST_SHARE_WORTH_A_REFIT = 0.03
_UNDATED_SHARE = 0.05  # of learners, so that a dated model can also read undated histories
_SHARE_WITHOUT_VIEWS = 0.2  # likewise, for histories that come without their views
_NO_EMBEDDING = QuestionEmbeddingSettings.model_validate({})


def fit_model(
    kind: type[TracingModel],
    settings: TracerSettings,
    dataset: Dataset,
    training: AnswerHistories,
    validation: AnswerHistories | None,
    run: Run,
    concept_vectors: np.ndarray | None = None,
) -> tuple[CalibratedModel, Curve]:
    """Train a model, stopping early and calibrating on `validation`.

    Without `validation`, some of the training learners validate, then join the rest for a refit.
    """
    embedding = settings if isinstance(settings, QuestionEmbeddingSettings) else _NO_EMBEDDING
    text_encoder, attributes = fit_attributes(dataset, embedding, run.seed)

    def train(
        histories: AnswerHistories, held_out: AnswerHistories | None, epochs: int | None
    ) -> tuple[CalibratedModel, Curve]:
        sampler = _EpochSampler(
            kind, text_encoder, attributes, histories, embedding, settings.epoch_answers, run.seed
        )
        sizes = replace(sampler.encoder.input_sizes, has_views=histories.views is not None)
        model = kind.from_seed(settings, sizes, run.seed)
        calibrated = CalibratedModel(model, sampler.encoder, reads_views=sizes.has_views)

        def validate() -> float:
            assert held_out is not None
            probabilities = calibrated.probabilities(calibrated.encoder.questions, held_out)
            return -float(log_losses(held_out.correct, probabilities).mean())

        fit_context = TracerFitContext(
            sampler.epoch, validate if held_out else None, epochs, concept_vectors
        )
        return calibrated, model.fit(fit_context, run)

    everyone = training
    if validation is None:
        training, validation = _hold_out(everyone, run.seed)
    if not len(validation):
        given = "epochs" in settings.model_fields_set
        return train(training, None, None if given else _EPOCHS_WITHOUT_VALIDATION)
    calibrated, curve = train(training, validation, None)
    answers, mastery = _scalings(calibrated, validation)
    if settings.refit and len(training) < (1 - _SMALLEST_SHARE_WORTH_A_REFIT) * len(everyone):
        calibrated = train(everyone, None, curve.best_epoch)[0]
    return replace(calibrated, answer_scaling=answers, mastery_scaling=mastery), curve


class _EpochSampler:
    """Draws each epoch's learners, with questions encoded as they will be for a new learner.

    Difficulty is estimated without the learner's own fold, and some questions appear new.
    Otherwise the model would learn to trust a figure that already holds the answer.
    """

    def __init__(
        self,
        kind: type[TracingModel],
        text_encoder: TextEncoder,
        attributes: QuestionAttributes,
        histories: AnswerHistories,
        settings: QuestionEmbeddingSettings,
        most_answers: int,
        seed: int,
    ) -> None:
        self.histories, self.settings, self.most_answers = histories, settings, most_answers
        rng = np.random.default_rng(seed)
        self.fold = rng.permutation(len(histories.lengths)) % FOLDS
        encoder, versions = fit_encoder(
            text_encoder,
            attributes,
            histories,
            self.fold,
            settings.embedding,
            kind.reads_features,
            seed,
        )
        self.count = len(encoder.answers)
        if settings.shuffle_embeddings:
            other = rng.permutation(self.count)
            versions = [replace(version, vectors=version.vectors[other]) for version in versions]
            rows = np.append(other, np.arange(self.count, len(encoder.questions)))
            shuffled = replace(encoder.questions, vectors=encoder.questions.vectors[rows])
            encoder = replace(encoder, questions=shuffled)
        self.encoder, self.versions = encoder, concatenate_questions(versions)

    def epoch(self, rng: np.random.Generator) -> tuple[Questions, AnswerHistories]:
        learners = _draw(self.histories.lengths, self.most_answers, rng)
        drawn = self.histories.select(learners)
        fold = self.fold[learners][drawn.learner]
        hidden = rng.random((FOLDS, self.count)) < self.settings.hidden_share
        version = np.where(hidden[fold, drawn.question], FOLDS, fold)
        drawn = drawn.undated(rng.random(len(learners)) < _UNDATED_SHARE)
        if drawn.views is not None:
            drawn = drawn.without_views(rng.random(len(learners)) < _SHARE_WITHOUT_VIEWS)
        return self.versions, replace(drawn, question=version * self.count + drawn.question)


def _draw(lengths: np.ndarray, most_answers: int, rng: np.random.Generator) -> np.ndarray:
    """Random learners with answers, until they have `most_answers` between them."""
    order = rng.permutation(np.flatnonzero(lengths))
    return np.sort(order[: np.searchsorted(np.cumsum(lengths[order]), most_answers) + 1])


def _hold_out(histories: AnswerHistories, seed: int) -> tuple[AnswerHistories, AnswerHistories]:
    lengths = histories.lengths
    active = np.flatnonzero(lengths)
    held = active[:0]
    if len(active) >= _FEWEST_LEARNERS_TO_VALIDATE:
        wanted = min(int(_VALIDATION_SHARE * len(histories)), _MOST_VALIDATION_ANSWERS)
        # A learner with over a third of all the answers stays in training.
        eligible = np.where(lengths <= len(histories) / 3, lengths, 0)
        held = _draw(eligible, wanted, np.random.default_rng(seed))
    return histories.select(np.setdiff1d(active, held)), histories.select(held)


def _scalings(calibrated: CalibratedModel, validation: AnswerHistories) -> tuple[Scaling, Scaling]:
    """Calibrate answers, and each concept's mastery against the next real answer on it."""
    part = validation.select(next(blocks(validation.lengths, _MOST_VALIDATION_ANSWERS)))
    questions = calibrated.encoder.questions
    answers = fit_scaling(calibrated.answer_logits(questions, part), part.correct)
    row, concept = questions.concepts_of(part.question)
    targets = part.targets_after(
        part.learner[row], part.seen[row], calibrated.encoder.typical(concept)
    )
    return answers, fit_scaling(
        calibrated.model.logits(questions, part, targets), part.correct[row]
    )
