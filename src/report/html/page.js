// Moves through the run. Position 0 is the first state, and n is the state after row n.
// A row is one step, or a run of ticks.
// Whatever comes from the trace is put into the page as text, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const { initial, steps } = JSON.parse(byId("changes").textContent);
const rows = [...byId("steps").children];
const lines = [...(byId("source")?.children ?? [])];
let position = steps.length;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function stateAt(end) {
  const nodes = initial.map(({ phase, variables }) => ({ phase, variables: new Map(variables) }));
  for (const { node, event, phase, changed } of steps.slice(0, end)) {
    if (node !== null) nodes[node].phase = phase;
    if (event === "pause" || event === "resume") nodes[node].isPaused = event === "pause";
    for (const [owner, values] of changed) {
      for (const [name, value] of values) nodes[owner].variables.set(name, value);
    }
  }
  return nodes;
}

function variable(name, value, old) {
  if (value === old) return element("span", "variable", element("i", "", name), " ", value);
  const change = [element("del", "", old ?? ""), " ", element("ins", "", value)];
  return element("span", "variable changed", element("i", "", name), " ", ...change);
}

function showNodes(step) {
  const before = stateAt(Math.max(position - 1, 0));
  const cards = stateAt(position).map(({ phase, variables, isPaused }, node) => {
    const old = before[node];
    const values = [...variables].map(([name, value]) => variable(name, value, old.variables.get(name)));
    if (isPaused) values.unshift(element("span", "variable bad", "paused"));
    return element(
      "div",
      node === step?.node ? "node current" : "node",
      element("b", "", initial[node].name),
      element("span", `phase ${phase}${phase === old.phase ? "" : " changed"}`, phase),
      element("div", "", ...values),
    );
  });
  byId("nodes").replaceChildren(...cards);
  reveal(cards[step?.node]);
}

function showMessages() {
  const span = ({ dataset }) => [Number(dataset.sent), Number(dataset.ended ?? Infinity)];
  for (const item of byId("flights").children) {
    const [sent, ended] = span(item);
    item.hidden = position < sent || ended <= position;
    item.classList.toggle("changed", sent === position);
  }
  for (const arrow of document.querySelectorAll(".message")) {
    arrow.classList.toggle("current", span(arrow).includes(position));
  }
}

function showSource(step) {
  lines.forEach((line, index) => {
    line.classList.toggle("current", index + 1 === step?.line);
    line.classList.toggle("failed", index + 1 === step?.failed);
  });
  const line = lines[(step?.failed ?? step?.line) - 1];
  // A handler's body is below its first line.
  if (line) line.parentElement.scrollTop = line.offsetTop - 2 * line.offsetHeight;
}

// Scrolls an item's own list, and never the page.
function reveal(item) {
  if (!item) return;
  const list = item.parentElement;
  const least = item.offsetTop + item.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, least), item.offsetTop);
}

function go(wanted) {
  position = Math.min(Math.max(wanted, 0), steps.length);
  const [step, atEnd] = [steps[position - 1], position === steps.length];
  rows.forEach((row, index) => row.classList.toggle("current", index === position));
  document.querySelector(".veil").style.setProperty("--position", position);
  document.body.classList.toggle("midway", !atEnd);
  byId("slider").value = position;
  byId("position").textContent = `${step?.number ?? 0} / ${steps.at(-1)?.number ?? 0}`;
  byId("now").replaceChildren(rows[position].querySelector(".words").cloneNode(true));
  byId("first").disabled = byId("back").disabled = position === 0;
  byId("next").disabled = byId("last").disabled = atEnd;
  showMessages();
  showNodes(step);
  showSource(step);
  if (atEnd) byId("diagnosis").scrollIntoView({ block: "nearest" });
  rows[position].scrollIntoView({ block: "nearest" });
}

const moves = {
  first: () => go(0),
  back: () => go(position - 1),
  next: () => go(position + 1),
  last: () => go(steps.length),
};
const keys = { Home: "first", ArrowLeft: "back", ArrowUp: "back", ArrowRight: "next", ArrowDown: "next", End: "last" };

for (const [id, move] of Object.entries(moves)) byId(id).addEventListener("click", move);
rows.forEach((row, index) => row.addEventListener("click", () => go(index)));
byId("slider").addEventListener("input", (event) => go(event.target.valueAsNumber));
addEventListener("keydown", (event) => {
  const move = moves[keys[event.key]];
  if (!move || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  move();
});

// An address that ends in #7 opens at step 7.
const rowOf = (wanted) => (wanted && 1 + steps.filter(({ number }) => number < wanted).length);
const followAddress = () => go(/^#\d+$/.test(location.hash) ? rowOf(Number(location.hash.slice(1))) : position);
addEventListener("hashchange", followAddress);
followAddress();
