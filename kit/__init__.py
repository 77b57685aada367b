"""Measure whether video generators reason. Names load on first use, so `import kit` stays quick."""

from importlib import import_module
from typing import Any

_MODULES = {
    # One item
    "suites.loading": ["make_item", "load_items"],
    "conditions": ["make_condition", "Condition"],
    "generation": ["generate", "release"],
    "clips": ["Clip"],
    "transcription": ["transcribe"],
    "judging": ["judge"],
    "judges.verdict": ["Verdict"],
    "session": ["Session"],
    "markup": ["show"],
    "errors": ["KitError"],
    # A study
    "runner.running": ["run", "audit", "first_case", "denoising_cases", "check_results"],
    "denoising": ["denoise", "label_denoising"],
    # Results
    "analysis.results": ["load_results", "study_folder", "failures"],
    "analysis.statistics": ["summarize", "compare", "compare_variants"],
    "analysis.leaderboards": ["leaderboard"],
    "analysis.gap": ["gap", "plot_gap"],
    "analysis.curves": ["learning_curve", "plot_learning"],
    "analysis.report": ["Report"],
    "analysis.plots": ["plot_scores", "plot_estimates", "plot_causes", "plot_said_shown", "plot_heatmap", "plot_items"],
    "analysis.denoising": ["denoising_rates", "plot_denoising", "save_denoising"],
    "judges.drawing": ["plot_path"],
    "analysis.case_figure": ["plot_cases"],
    # Parts of the steps
    "flatten": ["flatten_motion", "flatten_question"],
    "judges.reading.choice": ["parse_choice"],
    "media.frames": ["sample_frames"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kit' has no attribute {name!r}")
    return getattr(import_module(f"kit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
