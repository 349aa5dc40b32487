import shutil

import pytest
from workspaces import CHECKOUT, run_stages, set_params

from phytoscope.comparison.published import APPLE, DETECTION
from phytoscope.configuration.compose import GROUPS, choices, read_params, resolve
from phytoscope.configuration.mistakes import require_trunk, trunk_names
from phytoscope.errors import UserError
from phytoscope.workspace import parse_overrides


def test_every_choice_composes_and_the_papers_have_all_their_systems():
    for group in GROUPS:
        for choice in choices(CHECKOUT, group):
            resolved = resolve(CHECKOUT, {f"use.{group}": choice})
            if group in ("detector", "synthesis"):
                assert resolved[group]["architecture"] == choice
    assert (len(DETECTION), len(APPLE)) == (10, 16)
    assert set(choices(CHECKOUT, "study")) == {"none", "lab_to_field", *DETECTION, *APPLE}


def test_only_the_demo_turns_synthesis_on():
    assert resolve(CHECKOUT, read_params(CHECKOUT))["synthesis"]["architecture"] == "dcgan"
    own = resolve(CHECKOUT, {"use.dataset": "photos"})
    assert [own[model]["architecture"] for model in ("detector", "classifier", "synthesis")] == [
        "dense",
        "pretrained",
        "none",
    ]


@pytest.mark.parametrize("budget", ["quick", "full"])
def test_a_study_beats_budget_and_data_set_and_an_explicit_key_beats_the_study(budget):
    chosen = {"use.study": "ssd_inception_v2_adam", "use.budget": budget}
    detector = resolve(CHECKOUT, chosen)["detector"]
    keys = ("image_size", "epochs", "learning_rate", "momentum", "square_decay", "epsilon")
    assert [detector[key] for key in keys] == [300, 126, 2e-4, 0.9, 0.9997, 1e-3]
    assert resolve(CHECKOUT, chosen | {"detector.epochs": 3})["detector"]["epochs"] == 3
    apple = resolve(CHECKOUT, {"use.study": "dcgan_dcnn_nadam", "use.budget": budget})
    assert (apple["synthesis"]["per_class"], apple["classifier"]["learning_rate"], apple["split"]["folds"]) == (
        1000,
        0.002,
        10,
    )


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("detector.epocs=3", "Did you mean detector.epochs"),
        ("++detecter.epochs=3", "Did you mean detector.epochs"),
        ("detector=ssd", "Did you mean use.detector"),
        ("ingest.derive_box=false", "Did you mean ingest.derive_boxes"),
        ("use.detector=sdd", "Did you mean ssd"),
        ("use.budget=quik", "Did you mean quick"),
        ("detector.optimizer=rmsporp", "Did you mean rmsprop"),
        ("detector.frozen_stages=al", "Did you mean all"),
        ("classifier.trunk=resnett18", "Did you mean resnet18"),
        ("detector.trunk=resnet18.a1_in1", "Did you mean resnet18.a1_in1k"),
        ("detector.epochs=0", "detector.epochs cannot be 0"),
        ("detector.epochs=many", "valid integer"),
        ("split.test=0.9", "nothing to train on"),
        ("detector.trunk=inception_v2", "no pretrained weights"),
        ("start_from=nowhere", "holds no saved model"),
        ("seed", "KEY=VALUE"),
    ],
)
def test_a_mistake_is_named(assignment, message):
    with pytest.raises(UserError, match=message):
        resolve(CHECKOUT, parse_overrides([assignment]))


def test_trunk_names_are_timms_own():
    import timm

    assert {name for name in trunk_names() if "." not in name} == {*timm.list_models(), "inception_v2"}
    for name in timm.list_pretrained():
        require_trunk("trunk", name)


def test_params_yaml_as_dvc_writes_it(tmp_path):
    shutil.copytree(CHECKOUT / "conf", tmp_path / "conf")
    (tmp_path / "params.yaml").write_text("detector:\n  learning_rate: 1e-05\n")
    assert resolve(tmp_path, read_params(tmp_path))["detector"]["learning_rate"] == 0.00001
    (tmp_path / "params.yaml").write_text("detector:\n  lerning_rate: null\n")
    with pytest.raises(UserError, match=r"detector\.learning_rate"):
        read_params(tmp_path)


def test_a_stage_refuses_settings_that_are_out_of_date(prepared):
    set_params(prepared, {"split.seed": 5})
    with pytest.raises(SystemExit, match="dvc repro configure"):
        run_stages(prepared, ["split"])
