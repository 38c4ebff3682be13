"""The page in headless Chromium. With AORTC_SCREENSHOTS set, pictures of it are left in that folder."""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest

from support.alarms import diverging_loop, lose_position
from support.config import ACTUATORS, OFFSET, random_frames
from support.control import controlled_rig
from support.dashboard import Dashboard
from support.examples import Example
from support.frame_sets import send_set, step
from support.messages import FAULT
from support.program import PROGRAM, Daemon, aortc, environment, eventually, succeeds
from support.ranks import use_ranks
from support.sky import MISSHAPEN, REPORT, send_report

webdriver = pytest.importorskip("selenium.webdriver", reason="no Selenium; scripts/setup browser installs it")

FRAME = random_frames(1)[0]
FLAGS = ["--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"]
OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
COUNTS = "return Chart.getChart(arguments[0]).data.datasets.at(-1).data.map((point) => point.y)"
# From a copy, since the browser complains of a canvas that is read twice.
PIXELS = """const canvas = document.getElementById(arguments[0]);
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
    copy.drawImage(canvas, 0, 0);
    return [...new Uint32Array(copy.getImageData(0, 0, canvas.width, canvas.height).data.buffer)]"""
FILLED_SIZE = """const page = document.documentElement;
    const redrawn = Math.floor(innerWidth / Chart.getChart('latency').width) === 4;
    return redrawn && [page.scrollWidth, page.scrollHeight]"""
CURVES = """return Object.fromEntries(Chart.getChart(arguments[0]).data.datasets.map(
    ({ label, data }) => [label, data.filter(({ y }) => Number.isFinite(y)).map(({ x, y }) => [x, y])]))"""
SATURATED_RED = 0xFF202DFF

rig = pytest.fixture(controlled_rig)


class Page:
    def __init__(self):
        options = webdriver.ChromeOptions()
        for flag in [*FLAGS, OFFLINE]:
            options.add_argument(flag)
        self.driver = webdriver.Chrome(
            service=webdriver.chrome.service.Service(shutil.which("chromedriver")), options=options
        )
        self.run = self.driver.execute_script
        self.resize(1366, 768)

    def close(self):
        self.driver.quit()

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def text(self, name):
        return self.run(
            "const it = document.getElementById(arguments[0]); return it.hidden ? '' : it.textContent", name
        )

    def await_text(self, name, words):
        eventually(lambda: words in self.text(name), f"{words!r} in #{name}")

    def await_drawing(self, name):
        eventually(lambda: len(set(self.run(PIXELS, name))) > 3, f"a drawing in #{name}")

    def click(self, name):
        self.driver.find_element("id", name).click()

    def type(self, name, text):
        self.driver.find_element("id", name).send_keys(text)

    def visible_text(self, name):
        return " ".join(self.driver.find_element("id", name).text.split())

    def complaints(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def photograph(self, name):
        if folder := os.environ.get("AORTC_SCREENSHOTS"):
            self.driver.save_screenshot(str(Path(folder) / f"{name}.png"))


@pytest.fixture
def page():
    with closing(Page()) as page:
        yield page


def test_the_demo_fills_the_page_and_its_fault_and_its_end_show(folder, page):
    control, telemetry = (f"ipc://{folder}/{name}" for name in ("control", "telemetry"))
    command = [PROGRAM, "demo", "--out", folder / "demo", "--seconds", "600", "--engine", "cpu"]
    command += ["--set", "safety.frame_timeout_s=600"]
    command += ["--set", f"control.zmq={control}", "--set", f"telemetry.zmq={telemetry}"]
    with Dashboard(telemetry) as dashboard, ExitStack() as stack:
        page.driver.get(dashboard.url)
        page.await_text("alarm", "NO DATA")
        demo = stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment(None))
        )
        stack.callback(demo.terminate)
        page.await_text("state", "closed")
        eventually(lambda: (page.text("alarm"), page.text("last-fault")) == ("", "none"), "a calm page")
        for name in ("latency", "jitter", "applied"):
            eventually(lambda name=name: sum(page.run(COUNTS, name)) > 500, f"frames in the {name} histogram")
        eventually(lambda: len(page.run(COUNTS, "history")) >= 3, "percentiles over time")
        for name in ("pixels", "slopes", "commands"):
            page.await_drawing(name)
        page.await_text("pixels-note", "156 boxes")
        page.await_text("commands-note", "0 of 177 saturated")
        assert page.run("return getComputedStyle(document.documentElement).colorScheme") == "dark"
        for size in [(3840, 2160), (1920, 1080), (1366, 768)]:
            page.resize(*size)
            eventually(
                lambda size=size: page.run(FILLED_SIZE) == list(size), f"a page that just fills {size}"
            )

        page.await_text("state", "closed")
        aortc("ctl", control, "set", "safety.min_lit=1", "safety.hold_s=0")
        page.await_text("state", "fault")
        page.await_text("last-fault", "too few subapertures are lit")
        page.await_text("events", "fault: too few subapertures are lit")
        page.await_drawing("shape-of-dm")
        page.photograph("fault")

        demo.send_signal(signal.SIGTERM)
        page.await_text("alarm", "STALE")
        assert page.text("state") == "stale" and page.text("last-fault").startswith("too few subapertures")
        page.photograph("stale")
        assert page.complaints() == []


def test_a_frozen_daemon_and_a_lost_server_show_as_stale_and_the_page_recovers(rig, page):
    rig.start()
    with Dashboard(rig.config.folder / "loop.yaml") as dashboard:
        page.driver.get(dashboard.url)
        page.await_text("state", "closed")
        rig.daemon.process.send_signal(signal.SIGSTOP)
        try:
            page.await_text("alarm", "STALE: nothing from rig")
        finally:
            rig.daemon.process.send_signal(signal.SIGCONT)
        page.await_text("state", "closed")
    page.await_text("alarm", "no usable answer from the dashboard's server")
    rig.control.do("open")
    with Dashboard(rig.config.folder / "loop.yaml", port=dashboard.port):
        page.await_text("state", "open")
        assert page.text("alarm") == ""


def test_the_controls_show_only_with_their_flag_and_act_once_unlocked(rig, page):
    def unlock(token):
        page.type("token", token)
        page.click("unlock")

    def order(button, outcome):
        page.click(button)
        page.await_text("order-outcome", outcome)
        return rig.control.status()["state"]

    rig.start()
    rig.step(FRAME)
    with Dashboard(rig.config.folder / "loop.yaml") as dashboard:
        page.driver.get(dashboard.url)
        page.await_text("state", "closed")
        assert page.visible_text("controls") == ""
        assert (
            page.run("return fetch('loops/0/order', { method: 'POST' }).then(({ status }) => status)") == 405
        )
    with Dashboard(rig.config.folder / "loop.yaml", "--control") as dashboard:
        page.driver.get(dashboard.url)
        page.await_text("state", "closed")
        unlock("0" * 32)
        page.await_text("order-outcome", "Not unlocked")
        assert page.visible_text("orders") == ""
        page.photograph("locked")
        unlock(dashboard.token)
        eventually(lambda: "Flatten Gain 0.3" in page.visible_text("orders"), "the buttons")
        assert page.driver.current_url == dashboard.url
        assert order("order-open", "rig, open: done") == "open" and not rig.is_at(OFFSET)
        assert order("order-flatten", "flatten: done") == "open" and rig.is_at(OFFSET)
        assert order("order-close", "close: done") == "closed"

        page.type("gain", "3")
        webdriver.ActionChains(page.driver).double_click(page.driver.find_element("id", "set-gain")).perform()
        page.await_text("order-outcome", "far above the present gain")
        page.click("theme")
        page.photograph("question")
        page.click("theme")
        assert rig.control.get("controller.gain") == 0.3
        order("set-gain", "gain 3: done")
        page.await_text("gain-now", "Gain 3")
        assert rig.control.get("controller.gain") == 3

        rig.mirror.close()
        page.await_text("state", "fault")
        assert order("order-close", "close: refused: ") == "fault"
        assert page.text("order-outcome").endswith(rig.control.refusal("close")["message"])
        page.photograph("refused")
        page.click("lock")
        assert page.visible_text("orders") == "" and page.run("return sessionStorage.length") == 0


def test_a_page_that_is_opened_after_a_fault_shows_its_shape_and_its_remedy(rig, page):
    rig.config.update(
        {"reconstructor.matrix": 1e3 * rig.config["reconstructor.matrix"], "safety.frozen_frames": "none"}
    )
    rig.start()
    rig.feed_until(FRAME, FAULT)
    rig.mirror.ramp_to(OFFSET)
    with Dashboard(rig.config.folder / "loop.yaml") as dashboard:
        page.driver.get(dashboard.url + "?theme=light")
        page.await_text("last-fault", "at their limits for a second (dm)")
        page.await_text("remedy", rig.control.status()["remedy"])
        page.await_text("shape-note", "5 of 5 actuators at a limit")
        eventually(lambda: SATURATED_RED in page.run(PIXELS, "shape-of-dm"), "the saturated shape")
        panel, canvas = (page.driver.find_element("id", name).rect for name in ("shape-panel", "shape-of-dm"))
        assert 0 < canvas["x"] - panel["x"] < panel["width"] - canvas["width"]
        page.await_text("notices", "far from the nominal 200 Hz")
        assert (
            page.run("return document.querySelector('#figures .warning span').textContent")
            == "frames a second"
        )
        dashboard.await_sample("aortc_frame_rate_off_nominal", 1, loop="rig")
        page.photograph("after-fault")
        rig.control.do("flatten")
        eventually(lambda: page.text("remedy") == "", "the remedy to go")
        assert page.visible_text("shape-note") and page.complaints() == []


def test_saturation_follows_live_limits_and_the_daemons_words_stay_text(rig, page):
    rig.config.update({"mirrors.dm.map": np.arange(ACTUATORS + 1.0).reshape(2, 3), "start": "open"})
    rig.start()
    with Dashboard(rig.config.folder / "loop.yaml") as dashboard:
        page.driver.get(dashboard.url)

        def shows(words):
            eventually(lambda: rig.step(FRAME) and words in page.text("commands-note"), words)

        shows("0 of 5 saturated")
        assert SATURATED_RED not in page.run(PIXELS, "commands")
        rig.change({"mirrors.dm.limits.max": 0.25})  # which the last actuator's offset is at
        shows("1 of 5 saturated")
        width = page.run("return document.getElementById('commands').width")
        image = np.reshape(page.run(PIXELS, "commands"), (-1, width))
        rows, columns = np.nonzero(image == SATURATED_RED)
        assert columns.min() > 0.6 * width and rows.max() < 0.5 * len(image)  # at the highest x and y
        page.await_text("commands-note", "OLD")

        markup = "<img src=x onerror=alert(1)>"
        rig.control.refusal("set", {"sensors.wfs.slope_order": markup})
        page.await_text("events", markup)
        assert page.run("return document.images.length") == 0 and page.complaints() == []


def test_every_kind_of_sensor_and_mirror_is_drawn_with_a_button_for_each_loop(folder, page):
    examples = [Example(name, folder) for name in ("pyramid", "intensities", "vector", "woofer-tweeter")]
    for example in examples:
        example.tree |= {"rate_hz": 50, "state_dir": str(folder)}
        example.tree["safety"]["frame_timeout_s"] = 600
        example.tree["telemetry"]["interval_s"] = 0.2
        example.calibrate()
    with ExitStack() as stack:
        for example in examples:
            # The wind is slowed as much as the loops are.
            simulator = stack.enter_context(
                subprocess.Popen([PROGRAM, "sim", example.file, "--wind", "0.5"], stdout=subprocess.DEVNULL)
            )
            stack.callback(simulator.terminate)
        stack.enter_context(
            closing(Daemon([example.file for example in examples], folder / "run"))
        ).wait_ready()
        dashboard = stack.enter_context(Dashboard(*[example.file for example in examples]))
        page.driver.get(dashboard.url + "?theme=light")
        for number, example in enumerate(examples):
            page.await_text("loops", f"{example.file.stem}: closed")
            page.driver.find_elements("css selector", "#loops button")[number].click()
            page.await_text("about", example.file.stem)
            frame, mirror = example.tree["sensors"][0]["frame"], example.tree["mirrors"][0]
            page.await_text(
                "pixels-note", f"{frame['width']} \N{MULTIPLICATION SIGN} {frame.get('height', 1)}"
            )
            page.await_text("commands-note", f"of {mirror['actuators']} saturated")
            for name in ("pixels", "slopes", "commands"):
                page.await_drawing(name)
            page.photograph(example.file.stem)
        succeeds("ctl", examples[-1].file, "open", "tweeter")
        page.await_text("cause", "tweeter is open")
        page.await_text("events", "tweeter is open")
        dashboard.await_sample("aortc_mirror_state", 1, loop="woofer-tweeter", mirror="tweeter", state="open")
        assert page.complaints() == []


def test_a_loop_that_is_not_calibrated_says_what_it_lacks(rig, page):
    rig.config.remove("reconstructor", "sensors.wfs.subapertures", "start")
    rig.start()
    with Dashboard(rig.config.folder / "loop.yaml") as dashboard:
        page.driver.get(dashboard.url)
        page.await_text("no-matrix", "no matrix")
        page.await_text("slopes-note", "no boxes")
        rig.change(
            {"sensors.wfs.subapertures": [[0, 0, 4, 4]], "reconstructor.matrix": np.ones((ACTUATORS, 2))}
        )
        eventually(lambda: rig.step(FRAME) and "rms" in page.text("slopes-note"), "slopes")
        assert page.text("no-matrix") == "" and page.complaints() == []


def test_an_unknown_position_shows_with_its_remedy_until_it_is_given(rig, page):
    lose_position(rig)
    with Dashboard(rig.config.folder / "loop.yaml") as dashboard:
        page.driver.get(dashboard.url)
        page.await_text("notices", "Position of dm unknown: aortc ctl CONFIG flatten --from SHAPE")
        page.photograph("unknown")
        rig.add_mirror()
        rig.control.await_status(attached=True)
        rig.control.do("flatten", {"from": "last"})
        eventually(lambda: "Position" not in page.text("notices"), "the notice to go")


def test_divergence_and_the_time_to_the_mirror_show(rig, page):
    with diverging_loop(rig), Dashboard(rig.config.folder / "loop.yaml") as dashboard:
        page.driver.get(dashboard.url)
        page.await_text("notices", "Diverging")
        page.await_text("figures", "applied p50 now1.5 ms")
        assert [count for count in page.run(COUNTS, "applied") if count >= 1] == [6, 4]
        assert page.complaints() == []


def test_each_rank_shows_and_the_late_one_is_named(rig, page):
    def lose_a_part():
        rejected = rig.control.status()["frames"]["rejected"]
        send_set(rig, rig.camera.counter + 1, without="b")
        rig.camera.send_parts(b"marker")
        eventually(lambda: rig.control.status()["frames"]["rejected"] > rejected, "rank 0 to have its frame")
        step(rig)
        return "Rank 1 on " in page.text("notices")

    rig.config.add("sensors.b", like="sensors.wfs")
    rig.config["reconstructor.matrix"] = np.tile(rig.config["reconstructor.matrix"], 2)
    use_ranks(rig, 2, "sensors")
    rig.start()
    with Dashboard(rig.config.folder / "loop.yaml") as dashboard:
        page.driver.get(dashboard.url)
        page.await_text("ranks", "cpu · 0 late")
        eventually(lose_a_part, "the late rank's name")
        page.photograph("ranks")
        assert page.run("return document.querySelector('#ranks .warning').textContent").startswith("rank 1 ")
        assert page.text("ranks").startswith("rank 0 ")
        assert page.complaints() == []


def test_the_maps_hold_their_scales_until_they_are_fitted(rig, page):
    def spots(shift_px, counts):
        """A spot in each of the six boxes, that far along x from its middle."""
        frame = np.zeros_like(FRAME)
        frame[4::6, 3::6] = counts * (1 - shift_px)
        frame[4::6, 4::6] = counts * shift_px
        return frame

    def drawn(frame, caption):
        eventually(lambda: rig.step(frame) and caption in page.text("slopes-note"), caption)
        return np.count_nonzero(page.run(PIXELS, "slopes"))

    rig.config["start"] = "open"
    rig.start()
    with Dashboard(rig.config.folder / "loop.yaml") as dashboard:
        page.resize(1000, 600)
        page.driver.get(dashboard.url)
        quiet = drawn(spots(0.0625, 8000), "rms 0.0442 px")
        wild = drawn(spots(0.4375, 800), "rms 0.309 px")
        assert wild > 1.3 * quiet
        page.await_text("pixels-note", "to 450")
        bars = {name: page.visible_text(f"{name}-bar") for name in ("pixels", "slopes", "commands")}
        assert bars == {"pixels": "0 7500 Fit", "slopes": "0 0.5 px Fit", "commands": "-0.8 0.8 Fit"}

        drawn(spots(0.0625, 800), "rms 0.0442 px")
        page.click("slopes-fit")
        page.await_text("slopes-high", "0.1 px")
        drawn(spots(0.4375, 800), "6 beyond the scale")
        page.click("slopes-fit")
        page.await_text("slopes-high", "0.5 px")
        assert page.complaints() == []


def test_the_view_of_the_sky_shows_each_report_for_what_it_is(rig, page):
    rig.config["telemetry.interval_s"] = 0.2
    rig.start()
    with Dashboard(rig.config.folder / "loop.yaml") as dashboard:
        page.driver.get(dashboard.url)
        page.await_text("state", "closed")
        page.click("view-sky")
        page.await_text("sky-note", "aortc adapt CONFIG")
        assert page.visible_text("sky") == page.text("sky-note")

        send_report(rig.control, MISSHAPEN)
        page.await_text("residual_rms-now", "0.5")
        assert page.visible_text("sky-unreadable").partition(": ")[2].split(", ") == [
            *("adapt", "flux", "stroke_used", "variances", "psd.closed", "lines", "silent_actuators"),
            *("strehl", "error_nm.total", "psd.open"),
        ]
        markup = "<img src=x onerror=alert(1)>"
        send_report(rig.control, dict.fromkeys(REPORT) | {"adapt": {"state": markup}})
        page.await_text("adapt-state", markup)
        assert {page.text(name) for name in ("residual_rms-now", "flux-now", "silent", "lines")} == {
            "\N{EN DASH}"
        }
        assert page.run("return document.images.length") == 0 and page.text("sky-unreadable") == ""
        page.photograph("sky-unknown")

        send_report(rig.control, REPORT)
        page.await_text("adapt-state", "adapting")
        words = {
            "sky-notes": "",
            "strehl-now": "0.78",
            "strehl-more": "at 1.65 \N{MICRO SIGN}m",
            "seeing_arcsec-more": "r0 14.4 cm",
            "coherence_time_s-now": "4.5 ms",
            "optical_gain-now": "0.85",
            "delay_frames-now": "2.25 frames",
            "flux-now": "78K",
            "stroke_used-now": "42%",
            "adapt-ncpa": "75%",
            "silent": "dm 1, dm 4",
            "budget": "fitting 120 nm temporal 40 nm noise 30 nm total 130 nm",
            "lines": "Hz mode open closed 47 1 0.3 0.02 81.5 0 0.1 0.04",
        }
        assert {name: page.visible_text(name) for name in words} == words
        assert [y for _, y in page.run(CURVES, "residual_rms")[""]] == [0.5, 0.123]
        assert [y for _, y in page.run(CURVES, "stroke_used")["dm"]] == [42]
        assert page.run(CURVES, "psd")["open"] == [[1, 1], [10, 0.01], [47, 0.1], [100, 1e-5]]
        assert page.run("return Chart.getChart('psd').options.plugins.lineMarks.hz") == [47, 81.5]
        assert page.run(CURVES, "variances")["closed"] == [[0, 0.01], [1, 0.004], [2, 0.001], [3, 0.0002]]
        laws = page.run(CURVES, "laws")
        assert laws.pop("optical gain")[2] == [2, 0.85]
        assert laws == {
            "3 predictor": [[0, 0.9], [1, 0.8], [4, 0.7]],
            "1 integrator": [[2, 0.4]],
            "1 operator": [[3, 0.3]],
        }
        page.photograph("sky")

        page.await_text("sky-note", "STALE: no report for")
        samples = dashboard.await_sample("aortc_up", 1, loop="rig")
        assert [name for name, _ in samples if "sky" in name or "adapt" in name] == []
        page.photograph("sky-stale")
        send_report(rig.control, REPORT | {"stroke_used": {"a": 0.1, "b": 0.6, "c": None}})
        page.await_text("stroke_used-now", "60%")
        assert (page.text("sky-note"), page.text("stroke_used-more")) == ("", "b")
        rig.stop()
        rig.restart()
        page.await_text("sky-note", "STALE: no report since the daemon restarted")
        assert page.complaints() == []
