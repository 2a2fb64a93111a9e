// The page holds the choices that were made. Python computes every figure, and escapes all HTML.

const token = new URLSearchParams(location.search).get("token");
const $ = (id) => document.getElementById(id);
const state = { row: null, edits: [], slices: [], thresholds: null, cost: 1 };
let start;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

async function ask(view, more = {}) {
  const request = { method: "POST", headers: { "x-token": token }, body: JSON.stringify({ ...state, ...more }) };
  const answer = await fetch(`view/${view}`, request).then(
    (response) => response.json(),
    () => ({ error: "The server has stopped. Start it again, and open the new address." }),
  );
  if (answer.error) Object.assign($("error"), { hidden: false, textContent: answer.error });
  return answer.error ? null : answer;
}

// Runs one at a time. Calls made meanwhile collapse into one more run, so a slider never lags.
function latest(work) {
  let running = null;
  let again = false;
  return () => {
    again = true;
    running ??= (async () => {
      try {
        while (again) {
          again = false;
          await work();
        }
      } finally {
        running = null;
      }
    })();
    return running;
  };
}

async function show(place, html) {
  for (const figure of place.querySelectorAll("figure")) figure.view?.finalize();
  place.innerHTML = html;
  for (const figure of place.querySelectorAll("figure[data-spec]")) {
    const options = { actions: false, renderer: "svg", defaultStyle: false };
    figure.view = (await vegaEmbed(figure, JSON.parse(figure.dataset.spec), options)).view;
    figure.view.addEventListener("click", (_, item) => item?.datum?.row >= 0 && choose(item.datum.row));
  }
}

const drawPeople = latest(async () => {
  const choices = Object.fromEntries(["x", "y", "color", "search"].map((id) => [id, $(id).value]));
  const answer = await ask("people", choices);
  if (!answer) return;
  const button = (row, i) =>
    make("button", { type: "button", onclick: () => choose(row) }, `Row ${answer.numbers[i]}`);
  if ($("matches").dataset.rows !== String(answer.matches)) $("matches").replaceChildren(...answer.matches.map(button));
  $("matches").dataset.rows = answer.matches;
  await show($("people"), answer.html);
});

const drawDependence = latest(async () => {
  const answer = start.live && (await ask("dependence", { feature: $("feature").value }));
  if (answer) await show($("dependence"), answer.html);
});

const drawOthers = latest(async () => {
  const answer = state.row !== null && (await ask("compare"));
  if (!answer) return;
  $("others").hidden = false;
  Object.assign($("visit"), { hidden: answer.row === null, onclick: () => choose(answer.row) });
  await show($("nearest"), answer.nearest);
  await show($("groups"), answer.groups);
});

async function drawPerson() {
  const answer = state.row !== null && (await ask("person"));
  if (!answer) return false;
  $("nobody").hidden = true;
  $("somebody").hidden = false;
  $("undo").hidden = !state.edits.length;
  const changes = new Map(Object.entries(state.edits.at(-1) ?? {}));
  for (const input of $("editor").querySelectorAll("input")) {
    if (input.typing) continue; // the answer to one edit must not wipe out the next
    input.value = changes.get(input.dataset.name) ?? answer.values[input.dataset.name];
    input.parentElement.classList.toggle("edited", input.value !== answer.values[input.dataset.name]);
  }
  await show($("history"), answer.html);
  drawOthers();
  return true;
}

async function setEdits(edits) {
  const before = state.edits;
  state.edits = edits;
  if (await drawPerson()) return drawDependence();
  state.edits = before; // the edit was refused, so take it back
  await drawPerson();
}

async function choose(row) {
  state.row = row;
  await setEdits([]);
  drawPeople();
}

const drawPerformance = latest(async () => {
  const answer = await ask("performance");
  for (const [model, html] of (answer?.html ?? []).entries()) await show($(`performance-${model}`), html);
});

function thresholdsSettled() {
  drawPerformance();
  drawPerson();
  drawPeople();
}

function showThresholds() {
  for (const input of $("models").querySelectorAll("input")) {
    const own = state.thresholds[input.dataset.model];
    const alike = own.every((value) => value === own[0]);
    input.value = own[input.dataset.slice] ?? (alike ? own[0] : "");
  }
}

function slider(model, slice, name, [low, high]) {
  const move = (event) => {
    const value = Number(event.target.valueAsNumber.toPrecision(event.target.type === "range" ? 4 : 15));
    if (!Number.isFinite(value)) return;
    state.thresholds[model] = state.thresholds[model].map((old, i) => (slice === "all" || i === slice ? value : old));
    showThresholds();
    drawPerformance();
  };
  const ariaLabel = `${start.models[model]}: threshold for ${name}`;
  const step = 10 ** Math.floor(Math.log10((high - low || 1) / 100));
  const ends = { min: Math.floor(low / step) * step, max: (Math.floor(high / step) + 1) * step, step };
  const inputs = [
    make("input", { type: "range", ariaLabel, ...ends, oninput: move, onchange: thresholdsSettled }),
    make("input", { type: "number", ariaLabel, step: "any", onchange: (event) => (move(event), thresholdsSettled()) }),
  ];
  for (const input of inputs) Object.assign(input.dataset, { model, slice });
  return make("label", {}, make("span", {}, name), ...inputs);
}

async function exportRule(model) {
  const rule = await ask("rule", { model });
  if (!rule) return;
  const href = URL.createObjectURL(new Blob([JSON.stringify(rule, null, 2)], { type: "application/json" }));
  make("a", { href, download: "rule.json" }).click();
}

const drawSlices = latest(async () => {
  const slices = [$("first").value, $("second").value];
  const answer = await ask("slices", { slices });
  if (!answer) return;
  Object.assign(state, { slices, thresholds: answer.thresholds });
  $("remark").textContent = "";
  const panel = (name, model) => {
    const range = answer.ranges[model];
    const each = answer.names.length > 1 ? answer.names.map((own, i) => slider(model, i, own, range)) : [];
    const save = make("button", { type: "button", onclick: () => exportRule(model) }, "Export as a rule");
    const sliders = make("div", { className: "sliders", hidden: !start.binary }, slider(model, "all", "Everyone", range), ...each, save);
    return make("div", {}, make("h3", {}, name), sliders, make("div", { id: `performance-${model}` }), make("div", { id: `curves-${model}` }));
  };
  $("models").replaceChildren(...start.models.map(panel));
  showThresholds();
  thresholdsSettled();
  for (const [model, html] of answer.curves.entries()) await show($(`curves-${model}`), html);
});

async function usePreset(preset) {
  const answer = await ask("preset", { preset });
  if (!answer) return;
  state.thresholds = answer.thresholds;
  $("remark").textContent = `${preset}: the cheapest such thresholds on these rows. ${answer.remark}`;
  showThresholds();
  thresholdsSettled();
}

function fill(id, names, chosen, onchange) {
  $(id).replaceChildren(...names.map((name) => make("option", { value: name }, name || "nothing")));
  Object.assign($(id), { value: chosen, onchange });
}

function field({ name, choices }, index) {
  const onchange = () => setEdits([...state.edits, { ...state.edits.at(-1), [name]: input.value }]);
  const input = make("input", { readOnly: !start.live, onchange });
  for (const kind of ["input", "change", "blur"]) input.addEventListener(kind, () => (input.typing = kind === "input"));
  input.dataset.name = name;
  input.setAttribute("list", `choices-${index}`);
  const list = make("datalist", { id: `choices-${index}` }, ...(choices ?? []).map((value) => make("option", { value })));
  return make("label", {}, make("small", {}, name), input, list);
}

async function begin() {
  start = await ask("start");
  const features = start.features.map((feature) => feature.name);
  const everything = [...start.results, ...features];
  const outputs = start.results.filter((name) => / (score|prediction)$/.test(name));
  fill("x", everything, outputs[1] ?? start.amount, drawPeople);
  fill("y", everything, outputs[0], drawPeople);
  fill("color", everything, start.groups[0] ?? start.results.at(-1), drawPeople);
  fill("feature", features, start.amount, drawDependence);
  fill("first", ["", ...features], start.groups[0] ?? "", drawSlices);
  fill("second", ["", ...features], "", drawSlices);
  $("search").onchange = drawPeople;
  $("cost").onchange = () => {
    state.cost = $("cost").valueAsNumber;
    drawPerformance();
  };
  $("undo").onclick = () => setEdits(state.edits.slice(0, -1));
  $("editor").onsubmit = (event) => event.preventDefault();
  $("editor").replaceChildren(...start.features.map(field));
  $("presets").replaceChildren(...start.presets.map((name) => make("button", { type: "button", onclick: () => usePreset(name) }, name)));
  $("responds").hidden = !start.live;
  $("pricing").hidden = !start.presets.length;
  $("caution").hidden = !start.binary;
  for (const kind of ["click", "change"]) addEventListener(kind, () => ($("error").hidden = true), true);
  drawPeople();
  drawSlices();
  drawDependence();
}
begin();
