"""The report's pages, as Chromium shows them with no network."""

import shutil

import pytest
from conftest import require
from selenium import webdriver
from selenium.webdriver.common.by import By

NAME = "</title></svg><script>alert(1)</script> &amp; 猫"

DECODE_PICTURES = """const done = arguments[0];
Promise.all([...document.querySelectorAll('img, image')].map(element => {
  const copy = new Image();
  copy.src = element.getAttribute('src') ?? element.getAttribute('href');
  const shown = element.getBoundingClientRect().width;
  return copy.decode().then(() => Math.min(copy.naturalWidth, shown));
})).then(done, error => done(String(error)));"""


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = require(shutil.which("chromium"), "chromium")
    for flag in (
        "headless",
        "no-sandbox",
        "no-proxy-server",
        "host-resolver-rules=MAP * ~NOTFOUND",
    ):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.ChromeService(require(shutil.which("chromedriver"), "chromedriver"))
    with webdriver.Chrome(options, service) as driver:
        yield driver


@pytest.fixture(scope="module")
def pages(tool, parts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    flags = [f"--data={parts}", f"--rename=nut={NAME}"]
    tool(
        "train",
        "yolo11n",
        *flags,
        "--out=run",
        "--epochs=1",
        "--set=size=64,random_seed=1",
        cwd=folder,
    )
    tool("report", "run", "--out=.", cwd=folder)
    tool("report", "run", "run", cwd=folder)
    shutil.rmtree(folder / "run")
    return folder


@pytest.mark.parametrize("width", [1280, 380])
@pytest.mark.parametrize("page", ["report.html", "comparison.html"])
def test_a_page_loads_nothing_and_fits_the_window(browser, pages, page, width):
    metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get((pages / page).as_uri())
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert NAME in [
        cell.get_attribute("textContent") for cell in browser.find_elements(By.TAG_NAME, "td")
    ]


def test_the_report_shows_its_parts_and_its_pictures(browser, pages):
    browser.get((pages / "report.html").as_uri())
    titles = {one.text for one in browser.find_elements(By.TAG_NAME, "h2")}
    assert titles >= {"Classes", "Where the AP went", "Confusion", "The worst images", "Training"}
    widths = browser.execute_async_script(DECODE_PICTURES)
    assert len(widths) >= 4
    assert min(widths) > 200
    picture = browser.find_element(By.CSS_SELECTOR, "svg.picture")
    missed = picture.find_element(By.CSS_SELECTOR, "rect.label").rect
    assert 0 < missed["x"] - picture.rect["x"] < picture.rect["width"] - missed["width"]
