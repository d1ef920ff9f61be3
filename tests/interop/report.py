"""report.py FUNCTION PAGE uses a page of report.sh as a reader would."""
import os
import sys

from browser import Browser

KERNELS = "#kernel-rows summary"


def same(got, expected):
    assert got == expected, f"expected {expected!r}, got {got!r}"


def use_treemap_by_mouse(page):
    page.click("#treemap > button[aria-label^='saxpy.hipfb']")
    same(sorted(page.texts("#ranking .name")), ["(not device code)", "gfx1100", "gfx90a"])
    page.click("#treemap > button[aria-label^='gfx90a']")
    same(page.texts("#trail li"), ["All files", "saxpy.hipfb", "gfx90a"])
    assert "saxpy" in page.texts("#ranking .name")
    area = page.evaluate("""[...treemap.children].reduce((sum, e) => sum + e.offsetWidth * e.offsetHeight, 0)
                            / treemap.offsetWidth / treemap.offsetHeight""")
    assert 0.98 < area < 1.02, area
    page.click("#trail button", "All files")
    stored = page.texts("#ranking .size")
    page.click("#measure label", "Decoded")
    assert page.texts("#ranking .size") != stored


def use_treemap_by_keyboard(page):
    def focused():
        return page.evaluate("document.activeElement.ariaLabel").split(",")[0]

    page.press("Tab")
    first = focused()
    page.press("End")
    assert focused() != first
    page.press("Home", "ArrowRight")
    second = focused()
    assert second != first
    page.press("Enter")
    same(page.texts("#trail li")[1], second)
    page.press("Escape")
    same((page.texts("#trail li"), focused()), (["All files"], second))


def use_kernels(page):
    same(len(page.texts(KERNELS)), 12)
    page.click("#more-kernels")
    assert len(page.texts(KERNELS)) > 30
    assert any("ptx" in target for target in page.texts("#kernel-target option"))
    assert not any("ptx" in cell for cell in page.texts("#kernel-rows td"))
    page.click("#kernel-columns button", "Spills")
    same(page.texts("#kernel-rows .detail")[0], "in spills.hsaco")
    page.click("#kernel-filter")
    page.call("Input.insertText", text="MANY kernel3")
    same(page.texts(KERNELS), ["kernel3", "kernel30"])
    page.call("Input.insertText", text="x")
    same((page.texts(KERNELS), page.texts("#kernel-count")), ([], ["No listed kernel matches"]))


def explore(page):
    same(page.texts("#verdict strong"), ["Failed"])
    same(page.texts("#coverage-table thead th")[1], "promised gfx1201")
    same(page.texts("#coverage-table .release td")[0], "none")
    assert "missing-target" in page.texts(".finding .rule")
    use_treemap_by_mouse(page)
    use_treemap_by_keyboard(page)
    use_kernels(page)

    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.set_window(380, scheme="dark")
    assert page.evaluate(background) != light
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def read_markup(page):
    markup = os.environ["MARKUP"]
    same(page.texts("h1"), [markup])
    same(page.texts(KERNELS), [markup, "plain"])
    same(page.texts("#coverage-table .name")[1], "<img src=y>.spv")
    page.click("#ranking button", "</script>")
    same(page.texts("#caption .name"), [markup])
    same(page.evaluate("[document.images.length, document.scripts.length]"), [0, 2])


def read_nothing(page):
    same(page.texts(".finding .rule"), ["no-device-code"])
    same(page.texts("#size-note"), ["There is no image to measure."])


with Browser() as browser:
    browser.set_window(1280)
    browser.open(sys.argv[2])
    globals()[sys.argv[1]](browser)
    same(browser.complaints(), [])
