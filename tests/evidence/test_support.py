"""Model-written sentences, mostly on tasks that the benchmark's corpus does not cover."""

import pytest

from signsmith.evidence.support.checker import SupportChecker
from signsmith.evidence.support.subject import Context
from signsmith.programs.sign import Claim

# For each task: a sentence, the signs that it supports, and signs that it does not.
CASES = {
    ("melanoma versus nevus in dermoscopy", "mel nv"): [
        (
            "An atypical network and a blue-whitish veil predicted melanoma.",
            "pigment_network blue_white_veil",
            "streaks",
        ),
        ("Melanomas show irregular globules and pseudopods.", "dots_and_globules streaks", "border_irregularity"),
        ("Moles have an uneven colour and a distinct border.", "colour_variance edgeSharpness", "border_irregularity"),
        ("Melanoma may look blue, white or black.", "blue_fraction darkness", "blue_white_veil dark_area_asymmetry"),
        ("Melanomas may be red or pink.", "redness", "surrounding_redness redness_beyond_border"),
        ("The skin around a melanoma may be red.", "surrounding_redness", "surrounding_freckles"),
        ("In melanoma the pigment may spread into the surrounding skin.", "pigment_spread_into_skin", "redness"),
        ("People with blue or green eyes get melanoma more often.", "", "blue_fraction"),
        ("Melanoma is excised with a wide, regular margin.", "", "border_irregularity"),
        ("A neural network detected melanoma in dermoscopy.", "", "pigment_network"),
        ("Warts have an irregular border and a rough surface.", "", "border_irregularity roughness"),
        ("Benign lesions in the image have an irregular border.", "", "border_irregularity"),
        ("Under the microscope, melanoma cells are large and dark.", "", "lesion_size darkness"),
        ("Does melanoma have an irregular border?", "", "border_irregularity"),
    ],
    ("keloid versus hypertrophic scar", "keloid hypertrophic"): [
        ("Keloids are raised, red and extend beyond the original wound.", "vascularity thickness extent", "ulceration"),
        ("Basal cell carcinoma can look like a scar, white and waxy.", "", "whiteness shine"),
    ],
    ("benign versus malignant breast masses in ultrasound", "benign malignant"): [
        ("Breast cancers are hypoechoic and taller than wide.", "echogenicity orientation", "posterior_shadowing"),
        ("Fibroadenomas are oval with circumscribed margins.", "circularity margin_sharpness", "spiculation"),
        ("In mastitis the breast may look red or darker.", "", "darkness"),
        ("Thyroid cancers are hypoechoic with microcalcifications.", "", "echogenicity calcifications"),
    ],
    ("Grade diabetic retinopathy in fundus photographs", "mild severe"): [
        ("Hard exudates and haemorrhages mark retinopathy.", "exudate_area hemorrhage_count", "cotton_wool_spots"),
    ],
    ("pneumonia versus normal in chest X-rays", "pneumonia normal"): [
        ("On radiographs pneumonia appears as a patchy consolidation.", "lung_opacity", "effusion heart_size"),
        ("Air bronchograms are a sign of pneumonia.", "air_bronchogram_score", "kerley_lines pneumonia_score"),
        ("Tuberculosis appears as an opacity on radiographs.", "", "lung_opacity"),
    ],
    ("Detect malaria in blood smears", "parasitized uninfected"): [
        ("In a smear, Plasmodium appears as a purple ring.", "purple_fraction ring_forms", "redness"),
        ("In smears, malaria parasites are seen in red blood cells.", "", "redness"),
    ],
    ("Find leukaemia in stained cells", "blast normal"): [
        ("Lymphoblasts have a large nucleus and scant cytoplasm.", "nuclear_size nc_ratio", "granules"),
        ("Lymphoblasts are large, round cells.", "cell_size", "nucleus_roundness"),
    ],
    ("Recognise pterygium in photographs taken at our clinic", "pterygium normal"): [
        ("A pterygium is a pink, raised growth with visible vessels.", "redness vessel_density", "yellowness"),
        ("Photographs taken at the clinic show a pink, raised growth.", "", "redness"),
    ],
}
NOWHERE = Context("", "", "", "A review")
MELANOMA = SupportChecker("melanoma versus nevus", ["melanoma", "nevus"])


def supported(checker, name, quote, context=NOWHERE, definition=""):
    return checker.objection(Claim(name=name, definition=definition, rationale=quote), quote, context) is None


@pytest.mark.parametrize(("task", "quote", "good", "bad"), [(t, *case) for t, cases in CASES.items() for case in cases])
def test_a_quote_supports_only_what_it_describes(task, quote, good, bad):
    checker = SupportChecker(task[0], task[1].split())
    assert [name for name in f"{good} {bad}".split() if supported(checker, name, quote)] == good.split()


@pytest.mark.parametrize(
    ("context", "expected"),
    [
        (NOWHERE, False),
        (Context("", "", "", "What moles look like"), True),
        (Context("", "", "Skin > Melanoma > Signs", "A textbook"), True),
        (Context("Melanoma grows quickly. ", "", "", "A textbook"), True),
        (Context("", "", "Seborrhoeic keratosis", "Melanoma and its mimics"), False),
        (Context("Now take basal cell carcinoma. ", "", "", "Melanoma and basal cell carcinoma"), False),
        (Context("Melanoma is rare here. ", "", "", "Porokeratosis"), False),
    ],
)
def test_the_nearest_context_names_the_subject(context, expected):
    assert supported(MELANOMA, "border_irregularity", "The edges are often ragged.", context) is expected


def test_a_passing_mention_in_a_work_on_another_disease_is_not_enough():
    scars, quote = SupportChecker("keloid versus hypertrophic scar", []), "The red blisters heal without scars."
    assert not supported(scars, "redness", quote, NOWHERE._replace(title="Pemphigus"))


def test_a_long_quote_cannot_join_one_disease_to_the_looks_of_another():
    assert not supported(MELANOMA, "redness", "Melanoma is a cancer. Psoriasis makes red patches.")


@pytest.mark.parametrize(
    ("name", "definition", "expected"),
    [
        ("asymmetry", "Overlap of the two halves.", True),
        ("feature_7", "Asymmetry of the mask, ignoring hair.", True),
        ("asymmetry", "Mean redness.", False),
        ("feature_7", "The value of the first pixel.", False),
        ("dark_lines", "Density of the pigment network.", False),
    ],
)
def test_the_definition_can_overrule_the_name(name, definition, expected):
    assert supported(MELANOMA, name, "Melanomas are dark and asymmetric.", definition=definition) is expected


def test_a_task_with_no_subject_is_told_so():
    claim = Claim(name="redness", definition="", rationale="")
    objection = SupportChecker("benign versus malignant", ["benign", "malignant"]).objection(
        claim, "It looks red.", NOWHERE
    )
    assert "names no condition" in objection
