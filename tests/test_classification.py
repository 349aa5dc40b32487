import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn.svm import SVC
from torch import nn
from workspaces import CHECKOUT, CLASSIFIER, PREPARE, build, read, without_trunk

from phytoscope.canvas import Canvas
from phytoscope.classification import descriptors, learner, segmentation
from phytoscope.classification.base import build_classifier
from phytoscope.classification.dcnn import Attention
from phytoscope.classification.examples import HELD_OUT, REAL, SYNTHETIC, Examples
from phytoscope.classification.settings import ClassifierSettings
from phytoscope.configuration.compose import resolve
from phytoscope.store import Pixels, read_collection
from phytoscope.synthesis import quality, synthesize
from phytoscope.synthesis.dcgan import Dcgan
from phytoscope.training.images import decode_labelled
from phytoscope.trunks.build import build_trunk


def classifier(name, classes=4):
    settings = ClassifierSettings(**resolve(CHECKOUT, {"use.classifier": name})["classifier"])
    return build_classifier(
        settings, classes, Canvas(settings.image_size, settings.image_size), False
    ).eval(), settings.image_size


def layer_shapes(model, *inputs):
    shapes = []
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.MaxPool2d | nn.Flatten | nn.Linear):
            layer.register_forward_hook(lambda _, __, output: shapes.append(tuple(output.shape[1:3])))
    model(*inputs)
    return shapes


@pytest.mark.parametrize(
    ("name", "parameters", "maps", "vectors"),
    [
        ("dcnn350", 806_852, "128x348 128x174 64x172 64x86 64x84 64x42 32x40 32x20 32x18 32x9", "2592 256 4"),
        ("dcnn32", 380_484, "128x30 64x28 64x26 32x24 32x12 32x10 32x5", "800 256 128 4"),
    ],
)
def test_the_dcnns_are_table_1(name, parameters, maps, vectors):
    model, side = classifier(name)
    assert sum(weight.numel() for weight in model.parameters()) == parameters
    shapes = layer_shapes(model, torch.zeros(1, side, side, 3, dtype=torch.uint8))
    assert " ".join("x".join(map(str, shape)) for shape in shapes) == f"{maps} {vectors}"


@pytest.mark.parametrize(
    ("name", "filters"),
    [
        ("resnet", [32, 64, 32, 64, 32, 64, 32]),
        ("squeezenet", [128] * 3 + [64] * 3 + [32] * 3),
        ("minivggnet", [128, 128, 64, 64]),
    ],
)
def test_the_baselines_are_table_3(name, filters):
    assert [layer.out_channels for layer in classifier(name)[0].modules() if isinstance(layer, nn.Conv2d)] == filters


@pytest.mark.parametrize("side", [32, 64])
def test_the_dcgan_is_the_papers(side):
    gan, labels = Dcgan(38, side).eval(), torch.tensor([37])
    assert layer_shapes(gan.generator, labels)[1:] == [(128, side // 4), (64, side // 2), (3, side)]
    assert layer_shapes(gan.discriminator, torch.zeros(1, 3, side, side), labels)[:2] == [
        (64, side // 2),
        (128, side // 4),
    ]


def test_hard_attention_keeps_the_best_quarter_and_still_learns():
    attention, features = Attention(1, hard=True), torch.arange(1.0, 17).view(1, 1, 4, 4)
    nn.init.constant_(attention.score.weight, 0.1)
    attended = attention(features)
    assert attended.flatten().tolist() == [0] * 12 + [13, 14, 15, 16]
    attended.sum().backward()
    assert attention.score.weight.grad.item() > 0


def halves():
    """20×20: red on the left, blue on the right, and one white pixel."""
    image = np.zeros((20, 20, 3), np.uint8)
    image[:, :10, 0] = image[:, 10:, 2] = image[5, 5] = 255
    return image, np.ones((20, 20), bool)


def filled(vector):
    return {int(index): round(float(vector[index]), 4) for index in np.flatnonzero(vector)}


def test_colour_descriptors_on_a_worked_example():
    assert filled(descriptors.gch(*halves())) == {3: 0.5, 48: 0.4975, 63: 0.0025}
    assert filled(descriptors.ccv(*halves())) == {63: 0.0025, 64 + 3: 0.5, 64 + 48: 0.4975}
    assert filled(descriptors.hsv(*halves())) == {2: 0.0025, 8: 0.4975, 5 * 9 + 8: 0.5}
    image, mask = halves()
    mask[:, :10] = False
    assert filled(descriptors.gch(image, mask)) == {3: 1}


def grey(rows):
    image = np.repeat(np.array(rows, np.uint8)[..., None], 3, 2)
    return image, np.ones(image.shape[:2], bool)


def test_texture_descriptors_on_worked_examples():
    window = grey([[90, 90, 90], [40, 50, 40], [40, 40, 40]])
    assert filled(descriptors.clbp(*window)[:30]) == {
        3: 1,
        10 + 10 + 3: 1,
    }  # three brighter; three steps above the mean
    assert filled(descriptors.clbp(*grey([[90, 0, 90], [0, 50, 0], [90, 0, 90]]))[:10]) == {9: 1}
    centre = np.zeros((3, 3), bool)
    centre[1, 1] = True
    assert filled(descriptors.lbp(window[0], centre)[:10]) == {3: 1}
    # Sums across are 40 and 100 and differences 20 and 0, which give 140, 60, 20 and 20 downwards.
    assert descriptors.isadh(*grey([[10, 30], [50, 50]])).reshape(4, 3, 16).argmax(2)[:, 0].tolist() == [2, 15, 5, 5]
    # Stripes two levels apart differ in three of the four directions.
    assert descriptors.glcm(*grey([[0, 32] * 3] * 6))[:2] == pytest.approx([3 * 4 / 4, (1 + 3 / 5) / 4])


def test_zernike_moments_ignore_a_turn_but_not_the_shape():
    bar, square = np.zeros((2, 32, 32), bool)
    bar[13:19, 4:28] = square[10:22, 10:22] = True
    moments = [descriptors.zernike(None, mask) for mask in (bar, bar.T, square)]
    assert moments[0][0] == pytest.approx(1 / np.pi)
    assert moments[1] == pytest.approx(moments[0], abs=1e-9)
    assert np.abs(moments[2] - moments[0]).max() > 0.1


def test_segmentation_finds_the_fruit_and_its_lesion():
    image = np.full((40, 40, 3), 245, np.uint8)
    image[8:32, 8:32], image[14:28, 14:28] = (200, 40, 40), (40, 25, 10)
    fruit = image[..., 0] < 245
    assert (segmentation.otsu(image) == fruit).all()
    assert (segmentation.foreground(image) == fruit).all()
    assert sorted(np.bincount(segmentation.three_means(image).ravel())) == [14**2, 24**2 - 14**2, 40**2 - 24**2]
    assert np.isfinite(descriptors.describe(np.zeros_like(image), list(descriptors.DESCRIPTORS))).all()


@pytest.mark.parametrize("present", [[0, 2], [0, 1, 3, 4]])
def test_the_stored_svm_decides_as_scikit_learns(present):
    torch.manual_seed(0)
    labels = torch.tensor(present).repeat(30)
    points, fresh = torch.randn(len(labels), 6) + 0.7 * labels[:, None], 2 * torch.randn(200, 6) + 1
    model, loaded = classifier("svm_gch_lbp", 5)[0], classifier("svm_gch_lbp", 5)[0]
    model.fit(points, labels, 10)
    loaded.load_state_dict(model.state_dict())
    scaled = [((each - model.centre) / model.spread).numpy() for each in (points, fresh)]
    expected = SVC(C=10, gamma=1 / 6, break_ties=True).fit(scaled[0], labels.numpy()).predict(scaled[1])
    assert loaded.classify(fresh).argmax(1).tolist() == expected.tolist()


def test_copying_and_collapse_are_noticed():
    torch.manual_seed(0)
    real, fresh = torch.randint(256, (2, 40, 8, 8, 3), dtype=torch.uint8)
    labels = torch.arange(2).repeat(20)

    def verdict(fake):
        return quality.verdict(quality.copies_and_variety(real, labels, fake, labels))

    assert verdict(fresh) == "varied, and not copied"
    assert verdict(real) == verdict(real.flip(2)) == "copies training photos"
    assert verdict(fresh[labels]).startswith("collapsed")


@pytest.mark.parametrize("folds", [0, 3])
def test_no_held_out_photo_is_learned_from_and_no_synthetic_image_is_scored(tmp_path, monkeypatch, folds):
    generators, fits = [], []
    train_generator, fit = synthesize.train_generator, learner.Learner.fit

    def contents(images):
        return {image.numpy().tobytes() for image in images}

    def spy_on_generator(examples, rows, *others):
        generators.append(contents(examples["images"][rows]))
        return train_generator(examples, rows, *others)

    def spy_on_fit(self, rows, held_out, epoch=None, **options):
        fits.append([Examples(*(column[each] for column in vars(self.examples).values())) for each in (rows, held_out)])
        return fit(self, rows, held_out, epoch, **options)

    monkeypatch.setattr(synthesize, "train_generator", spy_on_generator)
    monkeypatch.setattr(learner.Learner, "fit", spy_on_fit)
    overrides = {"use.synthesis": "dcgan", "synthesis.judge": None, "split.folds": folds, **without_trunk("cnn2d")}
    build(tmp_path, PREPARE + CLASSIFIER, overrides)

    manifest, pixels = (
        read_collection(tmp_path / "build/splits/classifier.parquet"),
        Pixels(tmp_path / "build/store/pixels.arrow"),
    )
    train, validation = (
        contents(decode_labelled(pixels, manifest.part(part), manifest.classes, Canvas(32, 32), 1)[0])
        for part in ("train", "validation")
    )
    made = load_file(tmp_path / "build/synthetic/images.safetensors")
    assert len(generators) == len(fits) == folds + 1
    for fold, seen, (learned, held) in zip([*range(folds), -1], generators, fits, strict=True):
        assert set(held.kinds.tolist()) <= {REAL, HELD_OUT}
        assert contents(held.inputs) <= (validation if fold == -1 else train)
        assert seen == train - contents(held.inputs) == contents(learned.inputs[learned.kinds == REAL])
        assert contents(learned.inputs[learned.kinds == SYNTHETIC]) == contents(made["images"][made["folds"] == fold])
    scored = [row["file"] for row in read(tmp_path / "build/predictions/classifier.json")]
    assert scored == [photo.file for photo in manifest.part("test")]


@pytest.mark.parametrize("name", ["svm_hsv_clbp", "resnet"])
def test_70_30_with_folds_validates_out_of_fold(tmp_path, name):
    overrides = {"use.study": name, "use.synthesis": None, "split.folds": 3, **without_trunk(None, 32)}
    build(tmp_path, PREPARE + CLASSIFIER, overrides)
    validation, test = read(tmp_path / "metrics/validation/classifier.json"), read(tmp_path / "metrics/classifier.json")
    assert (validation["validation_photos"], validation["folds"]["count"], test["test_photos"]) == (28, 3, 12)
    assert validation["accuracy"] == pytest.approx(validation["folds"]["mean"], abs=0.03)
    assert name == "resnet" or test["accuracy"] > 0.5


def test_the_papers_protocol_has_its_own_names_and_saves_no_model(prepared, monkeypatch):
    from phytoscope.comparison.paper_protocol import split_after_synthesis

    overrides = {"use.synthesis": "dcgan", "synthesis.judge": None, "synthesis.per_class": 68, **without_trunk("cnn2d")}
    monkeypatch.chdir(build(prepared, ["configure", "dcgan_synthesize"], overrides))
    figures = split_after_synthesis()
    assert (figures["mixed_test_images"], figures["unseen_real_images"]) == (90, 4)  # 30% of 28 real and 272 synthetic
    assert figures["mixed_test_synthetic_share"] == pytest.approx(272 / 300, abs=0.08)
    assert "accuracy" not in figures
    assert not (prepared / "models").exists()


@pytest.mark.parametrize("name", ["test_resnet", "vit_tiny_patch16_224"])
def test_a_heat_map_adds_up_to_what_the_patches_give_the_answer(name):
    torch.manual_seed(0)
    trunk = build_trunk(name, Canvas(64, 64), pretrained=False, last_only=True).eval()
    maps, summary = trunk(torch.rand(2, 3, 64, 64))
    weights = torch.randn_like(summary)
    if name.startswith("vit"):
        weights[:, :192] = 0  # the class token belongs to no patch
    torch.testing.assert_close(
        trunk.evidence(maps[-1], weights).mean((1, 2)), (summary * weights).sum(1), atol=1e-3, rtol=1e-3
    )
