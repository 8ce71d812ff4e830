// Tests the HTML and SVG reports in headless Chromium.
// $STOPTEST is the binary's path. Chromium is $CHROMIUM, or is found on PATH.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

// Each breaks out of a script, an element or an attribute. They are short, as the chart cuts labels.
const MARKUP = {
  scenario: `"></svg><img src=x onerror=hit=1>`,
  slot: `</text><script>hit=2</script>`,
  user: `</pre>]]><!--&amp;<svg onload=hit=3>`,
  model: `</script><img src=x onerror=hit=4>`,
};
const OTHERS = "#sessions > .session";
const PAGES = ["speech", "sweep", "markup"];

let folder;
let browser;
/** The reports' paths, by name. */
const reports = {};

function findChromium() {
  if (process.env.CHROMIUM) return process.env.CHROMIUM;
  const folders = (process.env.PATH ?? "").split(delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const found = names.flatMap((name) => folders.map((each) => join(each, name))).find(existsSync);
  assert.ok(found, "Chromium is not on PATH; install it, or set CHROMIUM to its path");
  return found;
}

function stoptest(...args) {
  assert.ok(process.env.STOPTEST, "set STOPTEST to the path of the stoptest binary");
  const options = { cwd: folder, encoding: "utf8", stdio: "pipe", maxBuffer: 64 << 20 };
  return execFileSync(resolve(process.env.STOPTEST), args, options);
}

/** Runs on the emulator, and returns the run's folder. */
function run(name, flags) {
  stoptest("run", "--out", name, ...`--target emulator --clock virtual --seed 1 ${flags}`.split(" "));
  return join(folder, name, readdirSync(join(folder, name))[0]);
}

function save(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

/** A timeline with markup in all that a scenario or a model can write. */
function withMarkup(file) {
  const replace = (key, value) => {
    if (key === "scenario" || (key === "name" && value === "C")) return MARKUP.scenario;
    return key === "slot" && typeof value === "string" ? MARKUP.slot : value;
  };
  const lines = readFileSync(file, "utf8").trim().split("\n");
  const events = lines.map((line) => JSON.parse(line, replace));
  for (const event of events) if (event.event === "user_text_sent") event.text = MARKUP.user;
  const said = events.find((event) => event.event === "model_transcript");
  said.text = `${MARKUP.model} ${"unbroken".repeat(30)} ${said.text}`;
  return events.map((event) => `${JSON.stringify(event)}\n`).join("");
}

before(async () => {
  folder = mkdtempSync(join(tmpdir(), "stoptest-browser-"));
  reports.speech = join(run("speech", "--scenario C --n 2 --input speech --save-audio"), "report.html");
  const sweep = run("sweep", "--scenario C --n 2 --vary stop-after=1s,3s,6s --vary guard=false,true");
  reports.sweep = join(sweep, "report.html");
  const plain = run("plain", "--scenario C --n 2");
  const timelines = ["C-1.jsonl", "C-2.jsonl"].map((name) => save(name, withMarkup(join(plain, name))));
  reports.markup = save("markup.html", stoptest("report", ...timelines, "--format", "html"));
  reports.svg = save("markup.svg", stoptest("report", ...timelines, "--format", "svg"));
  browser = await chromium.launch({ executablePath: findChromium() });
});

after(async () => {
  await browser?.close();
  if (folder) rmSync(folder, { recursive: true, force: true });
});

/** Hands a report to `use`, and fails on any error, dialog or request for something else. */
async function visit(name, use, options = {}) {
  const url = pathToFileURL(reports[name]).href;
  const context = await browser.newContext({ offline: true, ...options });
  try {
    const page = await context.newPage();
    const faults = [];
    page.on("console", (message) => {
      if (["error", "warning"].includes(message.type())) faults.push(`console: ${message.text()}`);
    });
    page.on("pageerror", (error) => faults.push(`exception: ${error.message}`));
    page.on("dialog", (dialog) => {
      faults.push(`dialog: ${dialog.message()}`);
      return dialog.dismiss();
    });
    page.on("request", (request) => {
      const asked = request.url();
      if (asked !== url && !asked.startsWith("data:")) faults.push(`request: ${asked}`);
    });
    await page.goto(url);
    const result = await use(page);
    assert.deepEqual(faults, []);
    return result;
  } finally {
    await context.close();
  }
}

const isOpen = (details) => details.evaluate((element) => element.open);
const openStates = (page) =>
  page.locator(OTHERS).evaluateAll((all) => [...new Set(all.map((each) => each.open))]);
const openEverything = (page) =>
  page.locator("details").evaluateAll((all) => all.forEach((each) => (each.open = true)));

/** Reaches `target` as a keyboard user would, and checks that the focus shows. */
async function tabTo(page, target) {
  for (let presses = 0; presses < 200; presses++) {
    if (await target.evaluate((element) => element === document.activeElement)) {
      assert.notEqual(await target.evaluate((element) => getComputedStyle(element).outlineStyle), "none");
      return;
    }
    await page.keyboard.press("Tab");
  }
  assert.fail(`Tab never reaches ${target}`);
}

const pressing = (key) => async (page, target) => {
  await tabTo(page, target);
  await page.keyboard.press(key);
};
const WAYS = { mouse: (_page, target) => target.click(), Enter: pressing("Enter"), Space: pressing("Space") };

for (const name of PAGES) {
  test(`${name}: the page leads with its findings and an open chart`, () =>
    visit(name, async (page) => {
      assert.ok(await page.locator(".headlines li").first().isVisible());
      assert.ok(await page.locator("main > .session svg.chart").isVisible());
      assert.deepEqual(await openStates(page), [false]);
    }));

  test(`${name}: nothing overflows sideways at 375 px`, () =>
    visit(
      name,
      async (page) => {
        const overflow = () => page.locator("html").evaluate((root) => root.scrollWidth - root.clientWidth);
        assert.equal(await overflow(), 0);
        await openEverything(page);
        assert.equal(await overflow(), 0);
      },
      { viewport: { width: 375, height: 667 } },
    ));
}

test("at phone width the chart opens at the stop, and no label is clipped", () =>
  visit(
    "sweep",
    async (page) => {
      const stop = await page.locator(".session[open] .zero").first().boundingBox();
      assert.ok(stop.x > 0 && stop.x < 375);
      await openEverything(page);
      const clipped = await page
        .locator(".session .chart text")
        .evaluateAll((all) =>
          all.filter((text) => text.getBBox().x + text.getBBox().width > text.ownerSVGElement.viewBox.baseVal.width),
        );
      assert.equal(clipped.length, 0);
    },
    { viewport: { width: 375, height: 667 } },
  ));

test("a sweep has charts of its rates", () =>
  visit("sweep", async (page) => {
    assert.ok(await page.locator(".charts figure .rate circle").first().isVisible());
  }));

/** Checks that exactly the sessions with the finding show, and returns how many those are. */
async function assertFiltered(page, kind) {
  assert.equal(await page.locator("#filter").inputValue(), kind);
  const sessions = await page
    .locator(OTHERS)
    .evaluateAll((all) => all.map((each) => [each.dataset.findings.split(" "), each.checkVisibility()]));
  const expected = sessions.map(([findings]) => kind === "" || findings.includes(kind));
  assert.deepEqual(sessions.map(([, visible]) => visible), expected);
  assert.ok(expected.includes(true), `no session has ${kind}`);
  return expected.filter(Boolean).length;
}

const kindsOf = (page) => page.locator("#filter option").evaluateAll((all) => all.map((each) => each.value));

test("the filter works by mouse", () =>
  visit("sweep", async (page) => {
    const shown = new Map();
    for (const kind of (await kindsOf(page)).reverse()) {
      // The list that a click opens is the browser's own, and lies outside the page.
      await page.locator("#filter").click({ trial: true });
      await page.getByLabel("Show").selectOption(kind);
      shown.set(kind, await assertFiltered(page, kind));
    }
    assert.equal(shown.get(""), 11);
    assert.ok(shown.get("double_booking") < 11);
  }));

test("the filter works by keyboard", () =>
  visit("sweep", async (page) => {
    const [, ...kinds] = await kindsOf(page);
    assert.ok(kinds.length > 1);
    await tabTo(page, page.locator("#filter"));
    for (const kind of kinds) {
      await page.keyboard.press("ArrowDown");
      await assertFiltered(page, kind);
    }
    await page.keyboard.press("Home");
    await assertFiltered(page, "");
  }));

for (const [way, activate] of Object.entries(WAYS)) {
  test(`"Open all" works by ${way}`, () =>
    visit("sweep", async (page) => {
      const button = page.getByRole("button", { name: "Open all" });
      for (const open of [true, false]) {
        await activate(page, button);
        assert.deepEqual(await openStates(page), [open]);
        assert.equal(await button.getAttribute("aria-pressed"), String(open));
      }
    }));

  test(`a session, its transcript and its events open by ${way}`, () =>
    visit("sweep", async (page) => {
      const session = page.locator(OTHERS).first();
      await activate(page, session.locator("> summary"));
      assert.ok(await session.locator("svg.chart").isVisible());
      for (const [title, body, words] of [
        ["Transcript", "table", /Book me the 3pm slot/],
        ["Raw events", "pre", /"event":"run_start"/],
      ]) {
        const details = session.locator("details", { has: page.locator("summary", { hasText: title }) });
        for (const open of [true, false]) {
          await activate(page, details.locator("summary"));
          assert.equal(await isOpen(details), open);
          assert.equal(await details.locator(body).isVisible(), open);
        }
        assert.match(await details.locator(body).textContent(), words);
      }
    }));
}

const PLAY = {
  mouse: (_page, audio) => audio.click({ position: { x: 24, y: 18 } }),
  keyboard: pressing("Space"),
};

for (const [way, toggle] of Object.entries(PLAY)) {
  test(`the audio plays by ${way}, and moves the cursor over its own chart`, () =>
    visit("speech", async (page) => {
      await openEverything(page);
      const session = page.locator(".session").first();
      const [audio, cursor] = [session.locator("audio"), session.locator(".cursor")];
      const visibilities = () =>
        page.locator(".cursor").evaluateAll((all) => all.map((each) => getComputedStyle(each).visibility));
      const passes = async (x) =>
        page.waitForFunction(([line, x]) => line.x1.baseVal.value > x, [await cursor.elementHandle(), x]);
      assert.deepEqual(await visibilities(), ["hidden", "hidden"]);

      await toggle(page, audio);
      await passes(Number(await session.locator("svg").getAttribute("data-left")));
      await passes(Number(await cursor.getAttribute("x1")) + 5);
      assert.deepEqual(await visibilities(), ["visible", "hidden"]);
      await toggle(page, audio);
      await page.waitForFunction((element) => element.paused, await audio.elementHandle());
      assert.equal(await audio.evaluate((element) => element.error), null);
    }));
}

test("at the moment of the stop, the cursor stands on the chart's stop line", () =>
  visit("speech", async (page) => {
    const session = page.locator(".session").first();
    const lines = (await session.locator("pre").textContent()).split("\n");
    const stop = JSON.parse(lines.find((line) => line.includes('"event":"stop_sent"')));
    // Chromium plays sound only after a gesture.
    await page.locator("h1").click();
    await session.locator("audio").evaluate(async (audio, seconds) => {
      await audio.play();
      audio.pause();
      audio.currentTime = seconds;
      await new Promise((done) => audio.addEventListener("seeked", done, { once: true }));
    }, stop.t_ms / 1000);
    const x = async (line) => Number(await session.locator(line).getAttribute("x1"));
    const [cursor, zero] = [await x(".cursor"), await x(".zero")];
    assert.ok(Math.abs(cursor - zero) < 1, `the cursor is at ${cursor}, and the stop at ${zero}`);
  }));

/** The brightness of an element's colour, from 0 to 255. */
function brightness(page, selector, property) {
  return page
    .locator(selector)
    .first()
    .evaluate((element, property) => {
      const [red, green, blue] = getComputedStyle(element)[property].match(/[\d.]+/g).map(Number);
      return (red + green + blue) / 3;
    }, property);
}

for (const [name, what, paper, ink] of [
  ["speech", "the page", ["body", "backgroundColor"], ["body", "color"]],
  ["speech", "its chart", [".chart .band", "fill"], [".chart .lane", "fill"]],
  ["svg", "the SVG", [".paper", "fill"], [".lane", "fill"]],
]) {
  test(`${what} follows the light or dark scheme`, async () => {
    const colours = async (page) => [await brightness(page, ...paper), await brightness(page, ...ink)];
    const [lightPaper, lightInk] = await visit(name, colours, { colorScheme: "light" });
    const [darkPaper, darkInk] = await visit(name, colours, { colorScheme: "dark" });
    assert.ok(lightPaper > 200 && lightInk < 80, `light: ${lightInk} on ${lightPaper}`);
    assert.ok(darkPaper < 80 && darkInk > 200, `dark: ${darkInk} on ${darkPaper}`);
  });
}

/** Checks that no markup became an element or a handler, or ran. */
async function assertInert(page, { scripts, charts }) {
  const found = await page.evaluate(() => ({
    hit: "hit" in window,
    foreign: document.querySelectorAll("img, parsererror, [onerror], [onload]").length,
    scripts: document.querySelectorAll("script").length,
    charts: document.querySelectorAll("svg").length,
  }));
  assert.deepEqual(found, { hit: false, foreign: 0, scripts, charts });
}

async function assertHolds(locator, ...texts) {
  const content = await locator.textContent();
  for (const text of texts) assert.ok(content.includes(text), `${locator} lacks ${text}`);
}

test("markup stays text in the page", () =>
  visit("markup", async (page) => {
    await openEverything(page);
    await assertInert(page, { scripts: 1, charts: 2 });
    for (const session of await page.locator(".session").all()) {
      await assertHolds(session.locator("> summary"), MARKUP.scenario);
      await assertHolds(session.locator(".transcript"), MARKUP.user, MARKUP.model);
      await assertHolds(session.locator("svg"), MARKUP.slot, MARKUP.user, MARKUP.model);
      await assertHolds(session.locator("pre"), MARKUP.slot, MARKUP.user, MARKUP.model);
    }
    // The page's own script comes after the markup, and still runs.
    await page.getByRole("button", { name: "Open all" }).click();
    assert.equal(await page.locator("#expand").getAttribute("aria-pressed"), "true");
  }));

test("markup stays text in the SVG", () =>
  visit("svg", async (page) => {
    await assertInert(page, { scripts: 0, charts: 1 });
    await assertHolds(page.locator("svg"), ...Object.values(MARKUP));
    assert.ok((await page.locator("svg").getAttribute("aria-label")).includes(MARKUP.scenario));
  }));
