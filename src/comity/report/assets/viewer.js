"use strict";
// Text from a run is only ever set as text, never parsed as HTML.

for (const mark of document.querySelectorAll('svg [role="graphics-symbol"][aria-label]')) {
  const tooltip = document.createElementNS("http://www.w3.org/2000/svg", "title");
  tooltip.textContent = mark.getAttribute("aria-label");
  if (!mark.children.length) mark.append(tooltip);
}

const viewer = document.getElementById("viewer");
if (viewer) startViewer();

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function movesTable(trial) {
  const fields = ["round", "seat", "message", "action", "payoff"].filter((field) => trial.moves.some((move) => field in move));
  const rows = trial.moves.map((move) => element("tr", "", ...fields.map((field) => {
    const value = String(move[field] ?? "");
    const lie = field === "message" && move.lie;
    return element("td", lie ? "lie" : value.length > 30 ? "long" : "", lie ? `${value} (a lie)` : value);
  })));
  return element("div", "wide", element("table", "", element("tr", "", ...fields.map((field) => element("th", "", field))), ...rows));
}

function transcript(trial) {
  const who = (seat) => trial.seats.find((one) => one.seat === seat)?.player ?? "the game";
  const passage = (seat, heading, text) => element("div", `seat-${seat}`, element("h4", "", heading),
    ...(text ? [element("blockquote", "", text)] : []));
  return [
    element("p", "caption", [`Trial ${trial.trial}`, trial.note].filter(Boolean).join(". ")),
    ...trial.said.map((said) => passage(said.seat, `Turn ${said.turn}, ${who(said.seat)}`, said.text ?? "(nothing)")),
    ...(trial.moves.length ? [movesTable(trial)] : []),
    ...trial.decisions.map((made) => passage(made.seat,
      `Round ${made.round}, ${who(made.seat)}, ${made.question}: ${made.value ?? "none"} (${made.status})`,
      [made.reasoning, made.probabilities].filter(Boolean).join("\n"))),
  ];
}

function trialEntry(trial, open) {
  const players = trial.seats.map((one) => `${one.player} (${one.seat})`).join(" with ");
  const title = [trial.experiment, trial.condition, players, `repeat ${trial.repeat}`, trial.status].filter(Boolean).join(" · ");
  const entry = element("details", "trial", element("summary", "", title));
  entry.addEventListener("toggle", () => entry.append(...transcript(trial)), { once: true });
  entry.open = open;
  return entry;
}

function startViewer() {
  const trials = JSON.parse(document.getElementById("trial-data").textContent);
  const { families, randomPattern } = JSON.parse(document.getElementById("player-data").textContent);
  const form = document.getElementById("filters");
  const list = document.getElementById("transcripts");
  const more = document.getElementById("more");
  const players = trials.flatMap((trial) => trial.seats.map((one) => one.player));
  const isRandom = (name) => new RegExp(randomPattern).test(name);
  const choices = { player: players, partner: [...players, ...(players.some(isRandom) ? ["random"] : [])] };
  let wanted = new Map();
  let matching = [];

  function seatFits(trial, { seat, player, partner }) {
    const is = (name, value) => !wanted.get(name) || wanted.get(name) === value;
    const guess = trial.decisions.find((made) => made.seat === seat && made.question === "guess");
    return is("seat", seat) && is("player", player) && is("met", families[partner]) && is("guess", guess?.value)
      && (is("partner", partner) || (wanted.get("partner") === "random" && isRandom(partner)));
  }

  function fits(trial) {
    const search = (wanted.get("search") ?? "").toLowerCase();
    const texts = () => [trial, ...trial.seats, ...trial.said, ...trial.moves, ...trial.decisions].flatMap(Object.values);
    return ["trial", "experiment", "condition", "status"].every((name) => !wanted.get(name) || wanted.get(name) === trial[name])
      && trial.seats.some((one) => seatFits(trial, one))
      && (!search || texts().some((text) => typeof text === "string" && text.toLowerCase().includes(search)));
  }

  function showMore() {
    const shown = list.children.length;
    list.append(...matching.slice(shown, shown + 50).map((trial, index) => trialEntry(trial, shown + index === 0)));
    more.hidden = list.children.length === matching.length;
  }

  function refresh() {
    matching = trials.filter(fits);
    const also = ["seat", "guess", "met"].filter((name) => wanted.get(name)).map((name) => `, ${name} ${wanted.get(name)}`);
    document.getElementById("count").textContent = `${matching.length} of ${trials.length} trials${also.join("")}.`;
    list.replaceChildren();
    showMore();
  }

  function open(link) {
    wanted = new Map(new URLSearchParams(link.slice(link.indexOf("?"))));
    for (const field of form.querySelectorAll("select, input")) field.value = wanted.get(field.name) ?? "";
    refresh();
    viewer.showModal();
  }

  for (const select of form.querySelectorAll("select")) {
    const values = new Set(choices[select.name] ?? trials.map((trial) => trial[select.name]));
    values.delete("");
    select.append(new Option("all", ""), ...[...values].map((value) => new Option(value, value)));
    select.parentElement.style.display = values.size ? "" : "none";
  }
  form.addEventListener("input", (event) => {
    if (event.target.name !== "search") for (const name of ["trial", "seat", "guess", "met"]) wanted.delete(name);
    wanted.set(event.target.name, event.target.value);
    refresh();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", showMore);
  document.getElementById("close").addEventListener("click", () => viewer.close());
  document.addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="#trials?"]');
    if (link) {
      event.preventDefault();
      open(link.getAttribute("href"));
    }
  });
}
