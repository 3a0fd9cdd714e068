"""The native path for torchvision's ImageFolder."""

import itertools
import multiprocessing
import os

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils import data
from torchvision import transforms as v1
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from headrace.torch import DataLoader
from support import public_file
from torch_support import listed

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
LEVEL = 1.001 / 255
BICUBIC, BILINEAR = v1.InterpolationMode.BICUBIC, v1.InterpolationMode.BILINEAR


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for number in range(11):
        (folder := root / "abc"[number % 3]).mkdir(exist_ok=True)
        coarse = Image.fromarray(rng.integers(0, 256, (9, 12, 3), np.uint8))
        photo = coarse.resize(rng.integers(50, 120, 2).tolist()).convert("RGB" if number else "L")
        photo.save(folder / f"{number}.{'png' if number % 4 == 3 else 'jpg'}")
    return root


def floats(*steps):
    return v1.Compose([*steps, v1.ToTensor()])


def is_native(loader):
    return loader.explain().startswith("Path: native")


def assert_close(loader, tolerance=LEVEL):
    theirs = data.DataLoader(
        loader.dataset, batch_sampler=loader.batch_sampler, collate_fn=loader.collate_fn
    )
    for ours, expected in zip(loader, theirs, strict=True):
        assert type(ours) is type(expected) and list(map(type, ours)) == list(map(type, expected))
        torch.testing.assert_close(ours[0], expected[0], atol=tolerance, rtol=0)
        assert listed(ours[1:]) == listed(expected[1:])


DETERMINISTIC = [
    (floats(v1.Resize(40), v1.CenterCrop(33)), LEVEL),
    (floats(v1.Resize((30, 141), BICUBIC), v1.RandomHorizontalFlip(1)), LEVEL),
    (floats(v1.Resize(45, max_size=60), v1.CenterCrop((20, 21)), v1.Grayscale(3)), LEVEL),
    (floats(v2.Grayscale(), v2.Resize([32, 32]), v2.RandomVerticalFlip(1)), LEVEL),
    (v1.Compose([floats(v1.CenterCrop(48)), v1.Normalize(MEAN, STD)]), 1e-5),
    (v1.Compose([v1.Resize((8, 8)), v1.PILToTensor()]), 1),
    (v2.Compose([v2.ToImage(), v2.Resize((20, 30)), v2.ToDtype(torch.float32, True)]), LEVEL),
    (floats(v1.CenterCrop(48), v1.Grayscale()), 1e-6),
    (floats(v1.CenterCrop(80)), 1e-6),  # Only torchvision pads the smaller photos.
]


@pytest.mark.parametrize(("transform", "tolerance"), DETERMINISTIC)
def test_fixed_transforms_agree_within_a_level(root, transform, tolerance):
    loader = DataLoader(ImageFolder(root, transform), 4, num_workers=2)
    assert_close(loader, tolerance)
    assert is_native(loader)


def test_real_photos_agree_within_a_level():
    folder = ImageFolder(public_file("flowers"), floats(v1.Resize(256), v1.CenterCrop(224)))
    assert_close(DataLoader(data.Subset(folder, range(0, len(folder), 5)), 32))


def test_no_worker_is_started(root):
    others = set(multiprocessing.active_children())
    iterator = iter(DataLoader(ImageFolder(root, floats(v1.Resize((8, 8)))), 2, num_workers=2))
    next(iterator)
    assert set(multiprocessing.active_children()) <= others


@pytest.mark.parametrize("same", [True, False])
def test_subsets_concatenations_and_batch_samplers(root, same):
    small = floats(v1.Resize((16, 16)))
    other = ImageFolder(root, small if same else floats(v1.CenterCrop(16)), lambda y: -y)
    both = data.Subset(ImageFolder(root, small), torch.tensor([9, 0, 4])) + other
    for order in {"batch_size": 3}, {"batch_sampler": [[13, -1, 0], [2], [3, 3]]}:
        loader = DataLoader(both, **order)
        assert_close(loader)
        assert is_native(loader)
    with pytest.raises(IndexError):
        list(DataLoader(both, batch_sampler=[[0, 14]]))


@pytest.mark.parametrize(
    "transform",
    [None, v1.Grayscale(), v2.ToImage(), v2.Compose([v2.ToImage(), v2.ToPureTensor()])],
)
def test_a_collate_function_gets_what_torchvision_would_give(root, transform):
    folder = ImageFolder(root, transform)
    loader = DataLoader(folder, 11, collate_fn=lambda samples: samples)
    for (ours, label), (theirs, expected) in zip(next(iter(loader)), folder, strict=True):
        assert label == expected
        assert type(ours) is type(theirs) and np.shape(ours) == np.shape(theirs)
    assert is_native(loader)


RANDOM = [
    "RandomResizedCrop(24, (0.2, 0.6), (0.5, 1))",
    "RandomCrop(40, 20, fill=200)",
    "RandomHorizontalFlip(0.3)",
    "ColorJitter(0.6, 0.3, 1.2, 0.1)",
    "RandomRotation((10, 60), BILINEAR)",
    "RandomAffine((0, 50), (0.2, 0), (0.5, 1), (0, 30), fill=255)",
    "TrivialAugmentWide()",
    "RandAugment(3, 20, interpolation=BILINEAR)",
    "GaussianBlur((9, 3), (1, 4))",
    "RandomApply([RandomSolarize(90, 0.9), RandomGrayscale(0.7)], 0.6)",
    "RandomChoice([RandomPosterize(1, 0.9), RandomEqualize()], [0.8, 0.2])",
    "RandomErasing(0.8, (0.2, 0.4), value=1)",
]


@pytest.mark.parametrize("module", [v1, v2], ids=["v1", "v2"])
@pytest.mark.parametrize("step", RANDOM)
def test_random_transforms_have_torchvisions_distributions(root, module, step):
    steps = [eval(step, {**vars(module), "BILINEAR": BILINEAR}), v1.ToTensor()]
    steps = steps[::-1] if "Erasing" in step else steps
    folder = ImageFolder(root, v1.Compose([v1.Resize((32, 32)), *steps]))
    torch.manual_seed(0)
    loaders = [kind(folder, 600, sampler=[1] * 600) for kind in (DataLoader, data.DataLoader)]
    ours, theirs = (next(iter(loader))[0] for loader in loaders)
    assert is_native(loaders[0])
    # A mean of 600 draws errs by a twenty-fourth of their deviation. Rounding adds a level or two.
    bound = 0.2 * theirs.std(0).mean() + 2 * LEVEL
    assert (ours.mean(0) - theirs.mean(0)).abs().mean() < bound / 2
    assert (ours.std(0) - theirs.std(0)).abs().mean() < bound / 2


class MyResize(v1.Resize):
    def forward(self, image):
        return super().forward(image).rotate(90)


class MyFolder(ImageFolder):
    def __getitem__(self, index):
        return super().__getitem__(index)[0], 7


def hooked():
    step = v1.Resize((8, 8))
    step.register_forward_hook(lambda _, __, image: image.rotate(90))
    return step


SMALL = floats(v1.Resize((8, 8)))


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda root: ImageFolder(root, floats(MyResize((8, 8)))), "MyResize is not"),
        (lambda root: ImageFolder(root, floats(hooked())), "Resize is not"),
        (lambda root: ImageFolder(root, floats(v1.Resize((8, 8), 1))), "those settings"),
        (lambda root: MyFolder(root, SMALL), "class MyFolder"),
        (lambda root: ImageFolder(root, SMALL, loader=lambda _: Image.new("L", (9, 9))), "loader"),
    ],
)
def test_only_exact_classes_and_settings_are_recognised(root, make, reason):
    loader = DataLoader(make(root), 4)
    assert_close(loader, 0)
    assert reason in loader.explain() and not is_native(loader)


@pytest.mark.parametrize("step", [v1.CenterCrop(12), v1.RandomRotation((30, 30))])
def test_what_would_differ_or_always_fail_is_left_to_torchvision(root, step):
    loader = DataLoader(ImageFolder(root, floats(v1.CenterCrop(8), step)), 4)
    assert_close(loader, 0)
    assert f"In Python: {type(step).__name__}" in loader.explain()


def test_recognition_can_be_turned_off(root):
    loader = DataLoader(ImageFolder(root, SMALL), 4, native=False)
    assert_close(loader, 0)
    assert "native=False" in loader.explain()


@pytest.mark.parametrize("workers", [0, 2])
def test_a_known_prefix_runs_natively_and_the_rest_in_workers(root, workers):
    folder = ImageFolder(root, floats(v1.Resize((8, 8)), lambda image: image.rotate(90)))
    loader = DataLoader(folder, 4, num_workers=workers)
    assert_close(loader)
    assert "Native: decoding, Resize.\nIn Python: <lambda>, ToTensor" in loader.explain()
    folder.transform.transforms.append(lambda _: os.getpid())
    assert (os.getpid() in next(iter(loader))[0]) == (workers == 0)


def test_a_transform_that_is_replaced_or_changed_is_noticed(root):
    folder = ImageFolder(root, floats(v1.Resize((8, 8))))
    loader = DataLoader(folder, 4, num_workers=1, persistent_workers=True)
    assert_close(loader)
    folder.transform.transforms[0].size = (5, 6)
    assert_close(loader)
    for size in 7, 9:
        folder.transform = floats(MyResize((size, size)))
        assert_close(loader)
    folder.transform, folder.samples = SMALL, folder.samples[::-1]
    assert_close(loader)
    assert is_native(loader)


def test_a_photo_that_native_code_refuses_goes_through_the_dataset(root, tmp_path):
    folder = ImageFolder(root, SMALL)
    Image.new("I;16", (9, 9), 200).save(tmp_path / "deep.png")
    folder.samples[5] = tmp_path / "deep.png", 0
    loader = DataLoader(folder, 4)
    assert_close(loader)
    assert "the dataset made: 1." in loader.explain()
    folder.samples[1] = tmp_path / "absent.png", 0
    iterator = iter(loader)
    with pytest.raises(FileNotFoundError):
        next(iterator)
    assert torch.allclose(next(iterator)[0][0], folder[4][0], atol=LEVEL)


def test_augmentations_are_new_in_each_epoch_and_resume_exactly(root):
    def make(**options):
        folder = ImageFolder(root, floats(v1.RandomResizedCrop(8), v1.RandomHorizontalFlip()))
        return DataLoader(folder, 3, **options)

    torch.manual_seed(0)
    loader = make()
    epochs = [listed(loader), listed(loader)]
    assert not any(a == b for a, b in zip(*epochs, strict=True))
    torch.manual_seed(0)
    loader = make(num_workers=2, collate_fn=lambda samples: data.default_collate(samples))
    seen = listed(itertools.islice(loader, 2))
    resumed = make()
    resumed.load_state_dict(loader.state_dict())
    assert [seen + listed(resumed), listed(resumed)] == epochs
