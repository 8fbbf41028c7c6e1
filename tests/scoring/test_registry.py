from cj_plugin.predictions import ScoringRequest, SubmissionText
from cj_plugin.scoring.registry import Registry
from cj_plugin.scoring.scorer import Scorer
from cj_plugin.scoring.settings import ScoringSettings, load_scoring_settings


def test_the_registry_selects_by_name_and_then_by_language(run_training, training_table):
    directory, _ = run_training(training_table, "--language", "nl")
    registry = Registry(ScoringSettings(scorers={"School": directory}))
    assert (
        registry.select_scorer(None, "NL_be") == registry.select_scorer("SCHOOL", "en") == "school"
    )
    assert (
        registry.select_scorer(None, "de") == registry.select_scorer("default", "nl") == "default"
    )
    text = SubmissionText(submission_id="s", text="the careful pupil")
    request = ScoringRequest(assignment_id="a", texts=(text,), language="nl")
    assert registry.predict(request) == Scorer(directory, load_scoring_settings()).predict(request)
