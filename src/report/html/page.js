"use strict";

/** @type {NodeListOf<HTMLDetailsElement>} */
const sessions = document.querySelectorAll("#sessions > .session");

const filter = document.querySelector("select");
filter?.addEventListener("change", () => {
  for (const session of sessions) {
    const findings = (session.dataset.findings ?? "").split(" ");
    session.hidden = filter.value !== "" && !findings.includes(filter.value);
  }
});

const expand = document.getElementById("expand");
expand?.addEventListener("click", () => {
  const open = expand.getAttribute("aria-pressed") !== "true";
  expand.setAttribute("aria-pressed", String(open));
  for (const session of sessions) session.open = open;
});

// On a narrow screen the chart scrolls, and what matters comes after the stop.
for (const session of document.querySelectorAll(".session")) {
  const stop = session.querySelector(".zero");
  const frame = stop?.closest(".scroll");
  if (!stop || !frame) continue;
  const showStop = () => {
    if (!session.hasAttribute("open")) return;
    frame.scrollLeft += stop.getBoundingClientRect().left - frame.getBoundingClientRect().left - 40;
  };
  session.addEventListener("toggle", showStop);
  showStop();
}

// The sound starts at the session's start, so its clock is the chart's.
for (const audio of document.querySelectorAll("audio")) {
  const chart = audio.closest(".session")?.querySelector("svg");
  /** @type {SVGLineElement | null | undefined} */
  const cursor = chart?.querySelector(".cursor");
  if (!chart || !cursor) continue;
  const [start, scale, left] = [chart.dataset.start, chart.dataset.scale, chart.dataset.left].map(Number);
  const move = () => {
    const x = String(left + Math.max(0, audio.currentTime * 1000 - start) * scale);
    cursor.setAttribute("x1", x);
    cursor.setAttribute("x2", x);
    cursor.style.visibility = "visible";
  };
  const follow = () => {
    move();
    if (!audio.paused) requestAnimationFrame(follow);
  };
  audio.addEventListener("play", follow);
  audio.addEventListener("timeupdate", move);
}
