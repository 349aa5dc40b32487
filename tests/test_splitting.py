from collections import Counter, defaultdict
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phytoscope.errors import UserError
from phytoscope.splitting import SplitSettings, assign, classifier_manifest, detector_manifest, split
from phytoscope.store import Box, Collection, Photo, read_collection, write_collection

DEFAULT = SplitSettings(seed=0, validation=0.2, test=0.1, keep_given=True, folds=0)


def photo(name, label=None, group=None, **fields):
    return Photo(f"{name}.jpg", str(name), 10, 10, group or str(name), label, **fields)


def photos_of(**counts):
    return [photo(f"{label}{number}", label) for label, count in counts.items() for number in range(count)]


def splits(photos, **changes):
    return {each.file: each.split for each in assign(photos, DEFAULT.model_copy(update=changes))[0]}


def test_each_class_is_split_70_20_10():
    counts = Counter((each.label, each.split) for each in assign(photos_of(a=100, b=30), DEFAULT)[0])
    assert [counts[label, part] for label in "ab" for part in ("train", "validation", "test")] == [70, 20, 10, 21, 6, 3]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.integers(0, 25), st.sampled_from([None, "train", "validation", "test"]))
    ),
    st.booleans(),
    st.integers(0, 9),
)
def test_no_group_is_separated_and_no_photo_lost(rows, keep_given, seed):
    photos = [photo(index, label, f"g{group}", split=part) for index, (label, group, part) in enumerate(rows)]
    kept, dropped = assign(photos, DEFAULT.model_copy(update={"keep_given": keep_given, "seed": seed}))
    homes = defaultdict(set)
    for each in kept:
        homes[each.group].add(each.split)
    assert all(len(home) == 1 and None not in home for home in homes.values())
    assert sorted(each.file for each in kept + dropped) == sorted(each.file for each in photos)
    assert keep_given or not dropped
    assert splits(photos[::-1], keep_given=keep_given, seed=seed) == {each.file: each.split for each in kept}


def test_the_seed_changes_the_split_and_an_added_photo_barely_does():
    before = splits(photos := photos_of(a=60, b=60))
    assert sum(part != before[file] for file, part in splits(photos, seed=1).items()) > 30
    for name in range(20):
        after = splits([*photos, photo(f"new{name}", "a")])
        assert sum(after[file] != part for file, part in before.items()) <= 2  # one at each boundary


def test_a_given_split_is_kept_with_validation_carved_and_leaked_copies_dropped():
    training = [replace(each, split="train") for each in photos_of(a=20)]
    photos = [*training, photo("t", "a", split="test"), photo("copy", "a", group="t", split="train")]
    kept, dropped = assign(photos, DEFAULT)
    assert [each.file for each in dropped] == ["copy.jpg"]
    assert Counter(each.split for each in kept) == {"train": 16, "validation": 4, "test": 1}
    assert Counter(splits(photos, keep_given=False).values())["test"] > 1


def test_folds_are_grouped_stratified_and_inside_training():
    photos = [photo(f"{label}{number}", label, f"{label}{number // 2}") for label in "ab" for number in range(100)]
    kept, _ = assign(photos, SplitSettings(seed=0, validation=0, test=0.3, keep_given=True, folds=5))
    assert Counter((each.label, each.fold) for each in kept if each.split == "train") == {
        (label, fold): 14 for label in "ab" for fold in range(5)
    }
    assert {each.fold for each in kept if each.split == "test"} == {None}
    assert len({(each.group, each.fold) for each in kept}) == 100


def run_split(tmp_path, photos):
    write_collection(tmp_path / "in.parquet", Collection(photos, sorted({each.label for each in photos})))
    split(tmp_path / "in.parquet", DEFAULT, tmp_path, tmp_path / "split.json")
    return read_collection(tmp_path / "classifier.parquet")


def test_a_class_of_two_photos_trains_and_keeps_its_id(tmp_path):
    manifest = run_split(tmp_path, photos_of(a=10, b=2, c=10))
    assert manifest.classes == ["a", "b", "c"]
    assert {each.split for each in manifest.photos if each.label == "b"} == {"train"}


@pytest.mark.parametrize(("counts", "message"), [({"a": 30}, "two or more"), ({"a": 2, "b": 2}, "a class needs 3")])
def test_too_little_says_what_is_needed(tmp_path, counts, message):
    with pytest.raises(UserError, match=message):
        run_split(tmp_path, photos_of(**counts))


def test_a_few_boxes_cost_only_the_detector(tmp_path):
    boxed = photo("boxed", "a", boxes=(Box("a", (0, 0, 5, 5)),))
    assert run_split(tmp_path, [*photos_of(a=10, b=10), boxed]).classes == ["a", "b"]
    detector = read_collection(tmp_path / "detector.parquet")
    assert not detector.classes and "The detector would have no" in detector.no_boxes_reason


def test_what_each_model_learns_from():
    rust, scab = (Box(label, (0, 0, 5, 5)) for label in ("rust", "scab"))
    simple = [photo(1, boxes=(rust, rust)), photo(2, boxes=(scab,)), photo(3, boxes=())]
    whole = classifier_manifest(Collection(simple, []))
    assert [(each.label, each.boxes) for each in whole.photos] == [
        ("rust", None),
        ("scab", None),
        ("nothing found", None),
    ]
    crops = classifier_manifest(Collection([*simple, photo(4, boxes=(rust, scab))], []))
    assert [(each.label, len(each.boxes)) for each in crops.photos] == [(None, 2), (None, 1), (None, 2)]
    assert [each.key for each in detector_manifest(Collection([*simple, photo(5, "rust")], [])).photos] == [
        "1",
        "2",
        "3",
    ]
