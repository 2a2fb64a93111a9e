"use strict";
// Every figure shown here was computed in Python. This script only looks them up.

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children); // a string becomes a text node, never markup
  return element;
}

function range(steps, name, onInput) {
  const input = make("input", { type: "range", min: 0, max: steps - 1, step: 1, ariaLabel: name });
  input.addEventListener("input", () => onInput(input.valueAsNumber));
  const output = make("output");
  const show = (step, text) => {
    input.value = step;
    input.ariaValueText = output.textContent = text;
  };
  return { input, output, show };
}

function sliders(root) {
  const data = JSON.parse(root.querySelector("script").textContent);
  const body = make("div");
  root.append(body);
  let cost = data.costStart;

  function build(chosen) {
    const view = data.attributes[chosen];
    let steps = view.groups.map(() => data.start);
    let each = false;
    let preset = null;

    const set = (next, chosenPreset = null) => {
      steps = next;
      preset = chosenPreset;
      refresh();
    };
    const usePreset = (option) => {
      const found = option.byCost[cost];
      if (found) each = found.steps.some((step) => step !== found.steps[0]);
      set(found ? found.steps : steps, found ? option : null);
    };

    const attribute = make("select", {}, ...data.attributes.map((a) => make("option", {}, a.name)));
    attribute.selectedIndex = chosen;
    attribute.addEventListener("change", () => {
      build(attribute.selectedIndex);
      body.querySelector("select").focus();
    });
    const mode = make("input", { type: "checkbox" });
    mode.addEventListener("change", () => {
      each = mode.checked;
      set(each ? steps : steps.map(() => steps[0]));
    });
    const shared = range(data.thresholds.length, "Threshold for everyone", (step) => {
      each = false;
      set(steps.map(() => step));
    });
    const ratio = range(data.costs.length, "Cost of errors", (step) => {
      cost = step;
      preset ? usePreset(preset) : refresh();
    });
    const buttons = view.presets.map((option) =>
      make("button", { type: "button", onclick: () => usePreset(option) }, option.name),
    );
    const summary = make("div", { className: "controls", role: "status" });

    const lanes = view.groups.map((group, index) => {
      const slider = range(data.thresholds.length, `Threshold for ${group.name}`, (step) =>
        set(steps.map((old, i) => (i === index ? step : old))),
      );
      const cells = data.columns.map((title) => {
        const [text, bar] = [make("span"), make("i", { className: "bar" })];
        return { text, bar, box: make("div", {}, make("small", {}, title), text, bar) };
      });
      const label = make("label", {}, make("span", {}, group.name), slider.input, slider.output);
      const box = make("div", { className: "lane" }, label, ...cells.map((cell) => cell.box));
      return { group, slider, cells, box };
    });

    function refresh() {
      const alike = steps.every((step) => step === steps[0]);
      mode.checked = each;
      shared.show(steps[0], alike ? data.thresholds[steps[0]] : "varies");
      ratio.show(cost, data.costs[cost] ?? "");
      buttons.forEach((button, i) => {
        button.disabled = !view.presets[i].byCost[cost];
        button.title = button.disabled ? "No useful setting of these sliders meets the limits" : "";
      });
      lanes.forEach(({ group, slider, cells }, index) => {
        const step = steps[index];
        slider.show(step, data.thresholds[step]);
        slider.input.disabled = !each;
        cells.forEach(({ text, bar }, column) => {
          const isRate = column < group.rates.length;
          const figure = isRate ? group.rates[column][step] : group.costs[cost][step];
          text.textContent = figure === null ? "undefined" : isRate ? `${figure}%` : figure;
          bar.style.setProperty("--fill", `${figure ?? 0}%`);
          bar.style.visibility = isRate ? "" : "hidden";
        });
      });
      const verdicts = alike ? view.verdicts[steps[0]] : [];
      summary.replaceChildren(
        ...verdicts.map((code, i) => {
          const verdict = data.verdictNames[code];
          const badge = make("span", { className: `badge ${verdict}` }, verdict);
          return make("span", {}, badge, ` ${data.criteria[i]}`);
        }),
        preset ? preset.byCost[cost].text : alike ? "" : "Verdicts are shown for one threshold at a time.",
      );
    }

    const row = (className, ...children) => make("div", { className }, ...children);
    body.replaceChildren(
      row(
        "controls",
        ...(data.attributes.length > 1 ? [make("label", {}, "Groups", attribute)] : []),
        make("label", {}, "Threshold for everyone", shared.input, shared.output),
        make("label", {}, mode, "One for each group"),
      ),
      ...(data.costs.length
        ? [row("controls", make("label", {}, "Cost of a false positive to a false negative", ratio.input, ratio.output))]
        : []),
      ...(buttons.length ? [row("controls tight", "Cheapest setting with:", ...buttons)] : []),
      ...lanes.map((lane) => lane.box),
      summary,
    );
    refresh();
  }
  build(0);
}

document.querySelectorAll(".sliders").forEach(sliders);

// Inside a notebook's frame, a plain link to a section would load the notebook's own address.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = document.querySelector(link.getAttribute("href"));
    section.querySelector("details")?.setAttribute("open", "");
    section.tabIndex = -1;
    section.focus();
    section.scrollIntoView();
  });
}

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
