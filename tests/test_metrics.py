import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy import special, stats
from sklearn import metrics as reference

from phytoscope.comparison.paired import paired_rows
from phytoscope.evaluation.calibration import box_slope_and_offset, class_slope
from phytoscope.metrics.bootstrap import resample
from phytoscope.metrics.classification import calibration_error, score_classes
from phytoscope.metrics.detection import best_threshold, mistakes_per_photo, pooled_curve, score_detections
from phytoscope.metrics.matching import Found, Truths
from phytoscope.metrics.repeats import mean_intervals


def one_photo(truths, detections, ignore=()):
    """Boxes of height 1, given by their left and right; detections best first."""
    boxes = [
        np.array([(left, 0, right, 1) for left, right in each], float).reshape(-1, 4) for each in (truths, detections)
    ]
    zeros = [np.zeros(len(each), int) for each in boxes]
    found = Found(zeros[1], zeros[1], boxes[1], 0.9 - 0.1 * np.arange(len(detections)))
    return found, Truths(zeros[0], zeros[0], boxes[0], np.isin(np.arange(len(truths)), ignore), zeros[0] > 0)


def scores(*arguments, **options):
    return score_detections(*one_photo(*arguments, **options), np.zeros(1, int), 1).overall


TEN = [(10 * index, 10 * index + 5) for index in range(10)]
ELSEWHERE = (500, 505)


def test_eleven_point_ap_on_worked_examples():
    assert scores(TEN, TEN[:3])["map50_voc11"] == pytest.approx(4 / 11)  # recalls 0 to 0.3
    assert scores(TEN[:2], [TEN[0], ELSEWHERE, TEN[1]])["map50_voc11"] == pytest.approx((6 + 5 * 2 / 3) / 11)
    assert scores(TEN, [])["map50_voc11"] == 0
    assert scores(TEN[:2], [TEN[1], TEN[1], TEN[0]], ignore=[1])["map50_voc11"] == 1


def test_voc_gives_no_second_choice_where_coco_does():
    result = scores([(0, 10), (2, 12)], [(0, 10), (0.5, 10.5)])
    assert (result["map50_voc11"], result["map50"]) == pytest.approx((6 / 11, 1))


def random_scene(seed, photos=12):
    random = np.random.default_rng(seed)
    count = 9 * photos
    corners = random.uniform(0, 25, (count, 2))
    boxes = np.hstack([corners, corners + random.uniform(15, 40, (count, 2))])
    crowd = random.random(count) < 0.1
    truths = Truths(random.integers(0, photos, count), random.integers(0, 3, count), boxes, crowd, crowd)
    source = random.integers(0, count, 3 * count)
    labels = np.where(random.random(len(source)) < 0.8, truths.label[source], random.integers(0, 4, len(source)))
    jittered = boxes[source] + random.normal(0, 2, (len(source), 4))
    return Found(truths.photo[source], labels, jittered, random.random(len(source))), truths


@pytest.mark.parametrize("seed", range(4))
def test_coco_figures_are_pycocotools(seed):
    found, truths = random_scene(seed)

    def rows(items):
        sized = np.hstack([items.xyxy[:, :2], items.xyxy[:, 2:] - items.xyxy[:, :2]]).tolist()
        return [
            {
                "id": index + 1,
                "image_id": int(items.photo[index]),
                "category_id": int(items.label[index]),
                "bbox": box,
                "area": box[2] * box[3],
            }
            for index, box in enumerate(sized)
        ]

    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": index} for index in range(12)],
        "categories": [{"id": index} for index in range(4)],
        "annotations": [row | {"iscrowd": int(crowd)} for row, crowd in zip(rows(truths), truths.crowd, strict=True)],
    }
    coco.createIndex()
    theirs = COCOeval(
        coco,
        coco.loadRes([row | {"score": score} for row, score in zip(rows(found), found.score, strict=True)]),
        "bbox",
    )
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    ours = score_detections(found, truths, np.arange(12), 4)
    assert (ours.overall["map50_95"], ours.overall["map50"]) == pytest.approx(theirs.stats[:2], abs=1e-9)
    assert np.isnan(ours.per_class["ap50"][3])


@pytest.mark.parametrize("seed", range(4))
def test_a_weighted_resample_scores_like_the_photos_repeated(monkeypatch, seed):
    found, truths = random_scene(seed)
    column = 1 + 333 * seed
    weights = resample(12)[:, [0, column]]
    drawn = np.repeat(np.arange(12), weights[:, 1].astype(int))

    def repeated(items):
        rows = [np.flatnonzero(items.photo == photo) for photo in drawn]
        picked = type(items)(*(column[np.concatenate(rows)] for column in items))
        return picked._replace(photo=np.repeat(np.arange(12), list(map(len, rows))))

    expected = score_detections(repeated(found), repeated(truths), np.arange(12), 4).overall
    monkeypatch.setattr("phytoscope.metrics.detection.CELLS_AT_ONCE", 2000)
    assert score_detections(found, truths, np.arange(12), 4).resampled[column] == pytest.approx(expected["map50_voc11"])
    monkeypatch.setattr("phytoscope.metrics.detection.resample", lambda _: weights[:, ::-1])
    actual = score_detections(found, truths, np.arange(12), 4).overall
    for name in ("map50_voc11", "map50", "map50_95"):
        assert actual[name] == pytest.approx(expected[name])


def test_threshold_mistakes_and_curve():
    found, truths = one_photo(TEN[:3], [TEN[0], TEN[1], ELSEWHERE, ELSEWHERE])
    assert best_threshold(found, truths) == pytest.approx(0.75)
    assert [each.tolist() for each in mistakes_per_photo(found, truths, 0.65, 1)] == [[1], [1]]
    curve = dict(pooled_curve(found, truths))
    assert (curve[0.5], curve[1.0]) == (1, 0)


def test_class_scores_are_scikit_learns():
    random = np.random.default_rng(0)
    actual = random.integers(0, 3, 300)
    predicted = np.where(random.random(300) < 0.7, actual, random.integers(0, 4, 300))
    ours = score_classes(actual, predicted, np.arange(300), 4)
    assert ours.overall["accuracy"] == pytest.approx(reference.accuracy_score(actual, predicted))
    assert ours.overall["macro_f1"] == pytest.approx(
        reference.f1_score(actual, predicted, labels=[0, 1, 2], average="macro")
    )
    assert ours.confusion.tolist() == reference.confusion_matrix(actual, predicted).tolist()
    for label in range(3):
        specificity, sensitivity = reference.recall_score(actual == label, predicted == label, average=None)
        assert [ours.per_class[name][label] for name in ("sensitivity", "specificity")] == pytest.approx(
            [sensitivity, specificity]
        )
    assert np.isnan(ours.per_class["sensitivity"][3])


def test_intervals_count_groups_and_never_claim_certainty():
    actual, predicted = np.zeros(400, int), (np.arange(400) < 200).astype(int)
    apart, together = (
        score_classes(actual, predicted, groups, 2).overall for groups in (np.arange(400), np.arange(400) // 25)
    )
    assert apart["accuracy_high"] - apart["accuracy_low"] == pytest.approx(2 * 1.96 * 0.5 / 20, rel=0.1)
    assert together["accuracy_high"] - together["accuracy_low"] == pytest.approx(2 * 1.96 * 0.5 / 4, rel=0.15)
    flawless = score_classes(actual[:20], actual[:20], np.arange(20), 2).overall
    assert flawless["accuracy_low"] == pytest.approx(stats.binomtest(20, 20).proportion_ci(method="wilson").low)


def test_intervals_over_folds_and_paired_seeds():
    before, after = [0.60, 0.70, 0.80], [0.62, 0.73, 0.82]
    ours = mean_intervals(before)
    assert (ours["z_low"], ours["z_high"]) == pytest.approx(stats.norm.interval(0.95, 0.7, stats.sem(before)))
    assert (ours["t_low"], ours["t_high"]) == pytest.approx(stats.t.interval(0.95, 2, 0.7, stats.sem(before)))
    runs = ([{"photos": "same", "scores": [score] * 3} for score in each] for each in (before, after))
    row = paired_rows(dict(zip(("none", "dcgan"), runs, strict=True)))[1]
    assert (row["seeds_low"], row["seeds_high"]) == pytest.approx(stats.ttest_rel(after, before).confidence_interval())
    assert row["verdict"] == "better"


def test_calibration_error_is_that_of_torchmetrics():
    from torchmetrics.functional.classification import multiclass_calibration_error

    random = np.random.default_rng(0)
    chances, actual = random.dirichlet([0.3] * 4, 500), random.integers(4, size=500)
    actual[:300] = chances[:300].argmax(1)
    expected = multiclass_calibration_error(torch.tensor(chances), torch.tensor(actual), 4)
    assert calibration_error(chances.max(1), chances.argmax(1) == actual) == pytest.approx(float(expected), abs=1e-6)


def test_calibration_recovers_a_known_distortion():
    random = np.random.default_rng(0)
    honest = random.normal(0, 2, (4000, 5))
    assert class_slope(3 * honest, (honest + random.gumbel(size=honest.shape)).argmax(1)) == pytest.approx(
        1 / 3, rel=0.06
    )

    logits, photos, box = random.uniform(-3, 3, 4000), np.arange(4000), np.tile([0.0, 0, 1, 1], (4000, 1))
    hit = np.flatnonzero(random.random(4000) < special.expit(2 * logits - 1))
    truths = Truths(hit, 0 * hit, box[hit], hit < 0, hit < 0)
    assert box_slope_and_offset(Found(photos, 0 * photos, box, special.expit(logits)), truths) == pytest.approx(
        (2, -1), abs=0.15
    )
