"""Tell each learner on a MOOC platform which concept to study next, and why."""

from importlib import import_module
from typing import Any

# Imported on first use: torch alone takes longer than `ackrec --help` may.
_MODULE_OF = {
    "InputError": "data_pipeline.base.messages",
    "Dataset": "data_pipeline.tables.dataset",
    "load": "data_pipeline.tables.dataset",
    "sample": "data_pipeline.synthetic",
    "inspect": "data_pipeline.inspection",
    "import_data": "data_pipeline.importers.importing",
    "find_concepts": "data_pipeline.concepts.finding",
    "find_prerequisites": "data_pipeline.concepts.finding",
    "write_concepts": "ackrec.reports.concepts",
    "write_result": "data_pipeline.tables.writing",
    "Network": "data_pipeline.graph.network",
    "build_network": "data_pipeline.graph.network",
    "adjacency": "data_pipeline.graph.metapaths",
    "to_networkx": "ackrec.recommending.graphs",
    "to_pyg": "ackrec.recommending.graphs",
    "Recommender": "ackrec.recommending.recommender",
    "train": "ackrec.recommending.training",
    "Model": "ackrec.recommending.models.base",
    "register_model": "ackrec.recommending.models",
    "evaluate": "ackrec.studies.evaluation",
    "split": "ackrec.studies.split_export",
    "ablate": "ackrec.studies.ablation",
    "tune": "ackrec.studies.tuning",
    "write_evaluation": "ackrec.reports.evaluation",
    "write_ablation": "ackrec.reports.ablation",
    "paper_table": "ackrec.reports.paper_table",
    "Tracer": "ackrec.tracing.tracer",
    "train_tracer": "ackrec.tracing.training",
    "bloom_levels": "ackrec.tracing.bloom",
    "evaluate_tracers": "ackrec.studies.tracing",
    "split_tracing": "ackrec.studies.answer_export",
    "write_tracing": "ackrec.reports.tracing",
    "cluster": "ackrec.classroom.clustering",
    "Groups": "ackrec.classroom.groups",
    "write_groups": "ackrec.reports.groups",
    "class_report": "ackrec.classroom.class_report",
    "write_class_report": "ackrec.reports.class_files",
    "demo": "ackrec.reports.demo",
    "serve": "ackrec.server.running",
    "create_app": "ackrec.server.app",
    "impact": "ackrec.live.impact",
    "write_impact": "ackrec.reports.impact",
    "forget": "ackrec.live.forgetting",
    "plan": "ackrec.planning.planner",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name == "nn":
        return import_module("ackrec.nn")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'ackrec' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "nn"]
