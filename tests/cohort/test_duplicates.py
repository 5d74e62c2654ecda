import cv2
import numpy as np

from signsmith.cohort import duplicate_candidates as candidates
from signsmith.cohort.duplicates import find_duplicates
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.pixels import PixelStore
from signsmith.cohort.settings import CohortSettings


def lesion(seed):
    """Look-alikes: a dark spot in the middle of the same round field, with the same ruler."""
    random = np.random.default_rng(seed)
    image = np.full((150, 200), 180, np.float32)
    cv2.ellipse(image, (100, 75), random.integers(35, 45, 2).tolist(), random.uniform(0, 180), 0, 360, 90, -1)
    for blur, strength in ((1, 15), (6, 100)):
        image += cv2.GaussianBlur(random.normal(0, strength, image.shape), (0, 0), blur)
    cv2.circle(image, (100, 75), 130, 0, 40)
    image[120:135, 60:140:8] = 0
    return np.dstack([image.clip(0, 255).astype(np.uint8)] * 3)


def with_calipers(image):
    for point in ((60, 70), (140, 80), (100, 35), (100, 110)):
        cv2.drawMarker(image, point, (255, 255, 255), markerSize=10)
    return cv2.putText(image, "1.2 cm", (30, 25), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 255))


def shifted(image):
    return image[6:, :-12]


CHANGES = [
    np.copy,
    lambda image: cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 50])[1], cv2.IMREAD_COLOR),
    lambda image: cv2.resize(image, (100, 75), interpolation=cv2.INTER_AREA),
    lambda image: cv2.resize(image, (512, 384)),
    lambda image: image[7:-7, 10:-10],
    shifted,
    lambda image: (image * 0.8).astype(np.uint8),
    with_calipers,
    *(lambda image, turns=turns: np.rot90(image, turns) for turns in (1, 2, 3)),
    *(lambda image, turns=turns: np.rot90(image[::-1], turns)[4:] for turns in range(4)),
]


def sets(images):
    store = PixelStore()
    for image in images:
        store.add(image)
    return [rows.tolist() for rows in find_duplicates(store)]


def among_look_alikes(changes):
    return [*map(lesion, range(100)), *(change(lesion(seed)) for seed, change in enumerate(changes))]


def test_every_kind_of_copy_is_found_among_look_alikes():
    assert sets(among_look_alikes(CHANGES)) == [[seed, 100 + seed] for seed in range(len(CHANGES))]


def test_the_approximate_search_of_large_cohorts_finds_all_but_widely_shifted_copies(monkeypatch):
    monkeypatch.setattr(candidates, "_LANDMARKS_PER_OUTLINE", 12)
    monkeypatch.setattr(candidates, "_IMAGES_PER_LANDMARK", 4)
    changes = [change for change in CHANGES if change is not shifted]
    assert sets(among_look_alikes(changes)) == [[seed, 100 + seed] for seed in range(len(changes))]


def test_an_image_meets_all_others_in_a_small_cohort_and_a_steady_number_in_larger_ones():
    outlines = np.random.default_rng(0).normal(size=(20_000, 144)).astype(np.float32)
    outlines /= np.linalg.norm(outlines, axis=1, keepdims=True)

    def met(count):
        neighbourhoods = candidates._neighbourhoods(outlines[:count], outlines[:count])
        return sum(len(seekers) * len(members) for seekers, members in neighbourhoods) / count

    assert (met(2_000), met(8_000)) == (2_000, 8_000)
    assert all(7_800 < met(count) < 8_400 for count in (8_001, 12_000, 20_000))


def test_many_copies_of_one_picture_form_one_set():
    assert sets([lesion(1), *(change(lesion(0)) for change in CHANGES)]) == [list(range(1, len(CHANGES) + 1))]


def test_tiny_flat_and_plain_images_do_not_chain():
    tiny = [cv2.resize(lesion(seed), (28, 28), interpolation=cv2.INTER_AREA) for seed in range(100)]
    assert sets([*tiny, tiny[0][:, ::-1]]) == [[0, 100]]
    assert sets([np.full((40, 40, 3), level, np.uint8) for level in range(50)]) == []
    random = np.random.default_rng(0)
    discs = [cv2.circle(np.full((128, 128, 3), 200, np.uint8), (64, 64), r, (80, 60, 50), -1) for r in range(20, 45)]
    assert sets(discs) == []
    assert sets([(disc + random.normal(0, 2, disc.shape)).astype(np.uint8) for disc in discs]) == []


def test_real_cohorts(shared):
    ultrasound = load_cohort(CohortSettings(path=shared / "cohorts/ultrasound/labels.csv"))
    assert len(ultrasound.duplicates) > 100 and np.bincount(ultrasound.groups).max() < 10
    assert load_cohort(CohortSettings(path=shared / "cohorts/dermoscopy/melanoma.csv")).duplicates == []
