import csv
import json
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import Image

import lehr
from tests.support.toys import DATA, requires_data

CODE = "Hello2WorldQmm99"
OTHER_FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSansMono.ttf")


@pytest.fixture
def image(lehr_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert lehr_command(f"captcha make c.bmp --code {CODE} --seed 1") == (0, f"{CODE}\n", "")
    with Image.open("c.bmp") as opened:
        return opened.copy()


@pytest.fixture
def solve_captcha(lehr_command):
    def solve_captcha(arguments):
        exit_code, stdout, _ = lehr_command(f"captcha solve {arguments} --json --seed 0")
        output = json.loads(stdout)
        assert exit_code == (not output["convincing"])
        return output

    return solve_captcha


@requires_data
def test_contest_captchas_are_solved(solve_captcha):
    data_directory = DATA / "captcha"
    for row in csv.DictReader((data_directory / "answers.csv").read_text().splitlines()):
        output = solve_captcha(
            f"{data_directory / row['file']} --font {data_directory / 'SourceCodePro-Light.ttf'}"
        )
        assert (output["characters"], output["convincing"]) == ("".join(sorted(row["code"])), True)


def test_solve_prints_counts_and_writes_plot(image, lehr_command):
    exit_code, stdout, _ = lehr_command("captcha solve c.bmp --plot fit.svg --animate fit.gif")
    assert exit_code == 0
    assert "characters   299HQWdelllmmoor\ncounts       2:1 9:2 H:1" in stdout
    assert "convincing" in stdout
    assert "observed" in Path("fit.svg").read_text()


def test_shuffle_preserves_pixels_and_is_reproducible(image, lehr_command):
    lehr_command(f"captcha make repeated.png --code {CODE} --seed 1 --unshuffled unshuffled.png")
    with Image.open("repeated.png") as repeated, Image.open("unshuffled.png") as unshuffled:
        assert repeated.size == unshuffled.size == (640, 100)
        assert repeated.tobytes() == image.tobytes() != unshuffled.tobytes()
        assert sorted(unshuffled.getcolors(999)) == sorted(image.getcolors(999))


@pytest.mark.parametrize("length", [1, 5, 40])
def test_length_is_inferred_from_width(image, lehr_command, solve_captcha, length):
    _, code, _ = lehr_command(f"captcha make n.png --length {length} --lines 3 --seed 2")
    assert solve_captcha("n.png")["characters"] == "".join(sorted(code.strip()))


def test_custom_alphabet_is_used(image, lehr_command, solve_captcha):
    lehr_command("captcha make n.png --code '3+4=7' --seed 2")
    assert solve_captcha("n.png --alphabet '=+0123456789+'")["counts"] == dict.fromkeys("3+4=7", 1)


@pytest.mark.parametrize(
    ("name", "mode"), [("a.png", "RGB"), ("a.png", "RGBA"), ("a.png", "P"), ("a.gif", "P")]
)
def test_solution_is_independent_of_image_format(image, solve_captcha, name, mode):
    image.convert(mode, palette=Image.Palette.ADAPTIVE).save(name)
    output = solve_captcha(name)
    assert (output["characters"], output["convincing"]) == ("".join(sorted(CODE)), True)


@pytest.mark.parametrize(
    ("transform", "name", "options", "cause"),
    [
        (lambda image: image, "a.png", f"--font {OTHER_FONT}", "font"),
        (lambda image: image, "a.png", "--length 12", "length"),
        (lambda image: image, "a.png", "--length 17", "do not fit"),
        (lambda image: image, "a.png", "--alphabet 0123456789", "alphabet"),
        (lambda image: image, "a.jpg", "", "JPEG"),
        (lambda image: image.convert("L"), "a.png", "", "colours"),
        (lambda image: image.convert("P"), "a.png", "", "colours"),
        (lambda image: image.resize((320, 50)), "a.png", "", "resized"),
        (lambda image: image.resize((600, 100)), "a.png", "", "changed"),
        (lambda image: image.resize((1280, 100), 0), "a.png", "", "resized"),
        (lambda image: image.crop((0, 0, 1280, 100)), "a.png", "", "changed"),
        (lambda image: Image.new("RGB", image.size, "white"), "a.png", "", "blank"),
        (lambda image: Image.new("RGB", image.size, "black"), "a.png", "", "blank"),
    ],
)
def test_poor_fit_reports_cause(image, solve_captcha, transform, name, options, cause):
    transform(image).save(name)
    output = solve_captcha(f"{name} {options}")
    assert not output["convincing"]
    assert cause in output["doubt"]


@pytest.mark.parametrize("character", ",-_|")
def test_character_outside_the_alphabet_is_not_convincing(
    image, lehr_command, solve_captcha, character
):
    lehr_command(f"captcha make n.png --code '{CODE[1:]}{character}' --seed 1")
    assert "alphabet" in solve_captcha("n.png")["doubt"]


def test_wrong_solution_under_heavy_noise_is_not_convincing(image, lehr_command, solve_captcha):
    outcomes = set()
    for seed in range(12):
        _, code, _ = lehr_command(f"captcha make n.png --lines 250 --seed {seed}")
        output = solve_captcha("n.png")
        outcomes.add((output["characters"] == "".join(sorted(code.strip())), output["convincing"]))
    assert (False, False) in outcomes
    assert (False, True) not in outcomes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("solve absent.png", "No such file"),
        ("solve text.png", "not a PNG"),
        ("solve truncated.png", "corrupt"),
        ("solve huge.png", "limit of 16,000,000 pixels"),
        ("solve c.bmp --font c.bmp", "not a TrueType"),
        ("solve c.bmp --alphabet ''", "--alphabet"),
        ("solve complete.png --plot complete.png", "is the input"),
        ("make c.jpg", "must end in"),
        ("make d.png --code abc --length 4", "has 3 characters"),
        ("make d.png --length 5000", "--length"),
        ("make d.png --unshuffled d.png", "must differ from OUT"),
    ],
)
def test_invalid_input_exits_with_code_2(image, lehr_command, arguments, message):
    Path("text.png").write_text("hello")
    image.save("complete.png")
    Path("truncated.png").write_bytes(Path("complete.png").read_bytes()[:5000])
    Image.new("1", (5000, 5000)).save("huge.png")
    exit_code, stdout, stderr = lehr_command(f"captcha {arguments}")
    assert (exit_code, stdout, stderr.count("\n")) == (2, "", 1)
    assert message in stderr


def test_grey_histogram_excludes_coloured_pixels(tmp_path):
    pixels = np.array([[[7, 7, 7], [7, 7, 8], [255, 255, 255], [7, 7, 7]]], np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    for source in (pixels, Image.fromarray(pixels), tmp_path / "a.png"):
        assert np.array_equal(lehr.grey_histogram(source), np.bincount([7, 7, 255]))
