"use strict";
// Draws the first `shown` steps over the density. Their coordinates are the backdrop's pixels.

const byId = (id) => document.getElementById(id);
const steps = JSON.parse(byId("steps").textContent);
const TRAIL = 12;
const MILLISECONDS = 220;
let shown = 0;
let timer = null;

function add(tag, classes, attributes) {
  const mark = document.createElementNS(byId("marks").namespaceURI, tag);
  for (const [name, value] of Object.entries({ class: classes, ...attributes })) mark.setAttribute(name, value);
  byId("marks").append(mark);
}

const dot = (classes, [cx, cy], r) => add("circle", classes, { cx, cy, r });
const line = (classes, points) => add("polyline", classes, { points: points.join(" ") });
const cross = (classes, [x, y], r) =>
  add("path", classes, { d: `M${x - r},${y - r}l${2 * r},${2 * r}m0,${-2 * r}l${-2 * r},${2 * r}` });
const end = (step) => (step.accepted ? step.proposal : step.start);
const outcome = (step) => (step.accepted ? "accepted" : "rejected");

function show(count) {
  shown = byId("position").value = Math.min(count, steps.length);
  const past = steps.slice(0, shown);
  const last = past.at(-1);
  byId("marks").replaceChildren();
  for (const step of past) (step.accepted ? dot : cross)(`past ${outcome(step)}`, step.proposal, 3);
  line("trail", past.slice(-TRAIL - 1, -1).map(end));
  if (last?.trajectory.length) {
    line("trajectory", last.trajectory);
    for (const point of last.trajectory) dot("trajectory", point, 3.5);
    dot("accepted", last.start, 4);
  } else if (last) {
    line(`move ${outcome(last)}`, [last.start, last.proposal]);
  }
  if (last && !last.accepted) cross("rejected", last.proposal, 7);
  dot("here", last ? end(last) : steps[0].start, 8);

  const accepted = past.filter((step) => step.accepted).length;
  byId("status").textContent = last
    ? `Proposal ${shown} of ${steps.length}: ${last.words}, ${outcome(last)}. ${accepted} accepted so far.`
    : "The chain is at its start.";
  if (shown === steps.length) pause();
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function play() {
  if (shown === steps.length) show(0);
  timer = setInterval(() => show(shown + 1), MILLISECONDS);
  byId("play").textContent = "Pause";
}

function goTo(count) {
  pause();
  show(count);
}

byId("play").addEventListener("click", () => (timer === null ? play() : pause()));
byId("step").addEventListener("click", () => goTo(shown + 1));
byId("restart").addEventListener("click", () => goTo(0));
byId("position").addEventListener("input", (event) => goTo(event.target.valueAsNumber));
show(0);
