// The page reads without this. Users' text is only ever set as text, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);

function element(name, attributes = {}, ...children) {
  const drawn = ["circle", "line", "path", "rect", "text"].includes(name);
  const made = drawn
    ? document.createElementNS(byId("chart").namespaceURI, name)
    : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

// Tables

function sortable(table) {
  const body = table.tBodies[0];
  const titles = [...table.tHead.rows[0].cells];
  const number = (text) => parseFloat(text.replace(/,|^under /g, "").replace("inf", "Infinity"));
  titles.forEach((title, column) => {
    if (title.classList.contains("bars")) return;
    const words = column === 0 || title.classList.contains("prose");
    const button = element("button", { type: "button" }, ...title.childNodes);
    title.append(button);
    button.onclick = () => {
      const sign = title.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of titles) other.removeAttribute("aria-sort");
      title.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const compare = (one, other) => {
        const [a, b] = [one, other].map((row) => row.cells[column].textContent);
        const [x, y] = [number(a), number(b)];
        if (words || (isNaN(x) && isNaN(y))) {
          return sign * a.localeCompare(b, "en", { numeric: true });
        }
        return isNaN(x) - isNaN(y) || sign * ((x > y) - (x < y));
      };
      body.append(...[...body.rows].sort(compare));
    };
  });
}

// Commands

function copyable(box) {
  const [code, button] = [box.querySelector("code"), box.querySelector("button")];
  button.hidden = false;
  button.onclick = async () => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected"; // The browser may forbid it, and leave it to the reader.
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
}

function fill(code, template, numbers) {
  const pieces = numbers.map(([i, number]) => template.pieces[i].join(number));
  const text = template.head + pieces.join(template.separator) + template.tail;
  code.replaceChildren();
  text.split(" ").forEach((word, k) => code.append(k ? " " : "", element("span", {}, word)));
}

// Numbers

const tidy = (x) => Number(x.toPrecision(10)) + 0;
const decade = (x) => 10 ** Math.floor(Math.log10(x || 1));
const signed = (x) => (x > 0 ? "+" : "") + plain(x);

function plain(x) {
  const short = Number(x.toPrecision(3));
  if (short && (Math.abs(short) < 1e-4 || Math.abs(short) >= 1e9)) return short.toExponential();
  return (short || 0).toLocaleString("en", { maximumSignificantDigits: 3 });
}

function roundedDown(advantage, size) {
  const step = decade(Math.max(Math.abs(advantage), size / 100)) / 1e4;
  return tidy(Math.floor(advantage / step + 1e-4) * step);
}

function ticks(low, high) {
  const unit = decade((high - low) / 5);
  const step = [1, 2, 5, 10].find((k) => (high - low) / (k * unit) <= 6) * unit;
  const all = Array.from({ length: 7 }, (_, k) => tidy((Math.ceil(low / step) + k) * step));
  return all.filter((tick) => tick <= high);
}

// A frontier, seen from the feature that is asked for. Its rows are advantages on every feature.

class Frontier {
  constructor(curve, more, pay) {
    Object.assign(this, { more, pay, gap: curve.gap });
    this.rows = [...curve.rows].sort((a, b) => a[more] - b[more]);
    [this.least, this.most] = [this.rows[0][more], this.rows.at(-1)[more]];
    this.sizes = this.rows[0].map((_, i) => Math.max(...this.rows.map((row) => Math.abs(row[i]))));
  }

  // The mixture with this much, and the price of a little more, or at the end, of the last.
  at(amount) {
    const { rows, more, pay } = this;
    if (rows.length === 1) return { row: rows[0], price: null };
    const beyond = rows.findIndex((row) => row[more] > amount + 1e-5 * (this.most - this.least));
    const next = beyond < 0 ? rows.length - 1 : beyond;
    const [a, b] = [rows[next - 1], rows[next]];
    const share = Math.max((amount - a[more]) / (b[more] - a[more]), 0);
    const row = a.map((x, i) => (x === null || b[i] === null ? null : x + share * (b[i] - x)));
    return { row, price: (a[pay] - b[pay]) / (b[more] - a[more]) };
  }
}

function draw(chart, data, frontier, row) {
  const { more, pay, rows } = frontier;
  const width = Math.min(Math.max(chart.clientWidth, 300), 520);
  const height = Math.round(width * 0.7);
  const box = { left: 58, right: width - 10, top: 10, bottom: height - 42 };
  const experts = data.rival === "zero" ? [] : data.experts;
  const [xs, ys] = [more, pay].map((i) => {
    const seen = [...rows, data.now, ...experts].map((each) => each[i]);
    const [low, high] = [Math.min(...seen), Math.max(...seen)];
    const size = Math.max(-low, high);
    const pad = high - low > 1e-6 * size ? (high - low) / 8 : size / 10 || 1;
    return [low - pad, high + pad];
  });
  const x = (value) => box.left + ((value - xs[0]) / (xs[1] - xs[0])) * (box.right - box.left);
  const y = (value) => box.bottom - ((value - ys[0]) / (ys[1] - ys[0])) * (box.bottom - box.top);
  const marks = [];
  const add = (...description) => marks.push(element(...description));
  const across = (at, kind) => add("path", { d: `M${box.left},${at}H${box.right}`, class: kind });
  const down = (at, kind) => add("path", { d: `M${at},${box.top}V${box.bottom}`, class: kind });
  const label = (text, left, top, anchor, extra = {}) =>
    add("text", { x: left, y: top, "text-anchor": anchor, ...extra }, text);

  const line = rows.map((each) => `${x(each[more])},${y(each[pay])}`).join("L");
  const edge = `M${box.left},${y(rows[0][pay])}L${line}V${box.bottom}H${box.left}Z`;
  add("path", { d: edge, class: "reach" });
  for (const tick of ticks(...xs)) {
    down(x(tick), tick ? "grid" : "zero");
    label(tick, x(tick), box.bottom + 16, "middle");
  }
  for (const tick of ticks(...ys)) {
    across(y(tick), tick ? "grid" : "zero");
    label(tick, box.left - 6, y(tick) + 4, "end");
  }
  const title = (i) => `advantage on ${data.names[i].replace(/^(.{23}).{2,}$/u, "$1…")}`;
  label(title(more), (box.left + box.right) / 2, height - 6, "middle");
  label(title(pay), -(box.top + box.bottom) / 2, 12, "middle", { transform: "rotate(-90)" });
  const within = (floor, [low, high]) => floor !== null && low < floor && floor < high;
  if (within(data.floors[more], xs)) {
    down(x(data.floors[more]), "floor");
    label("floor", x(data.floors[more]) + 4, box.bottom - 5, "start", { class: "floor" });
  }
  if (within(data.floors[pay], ys)) {
    across(y(data.floors[pay]), "floor");
    label("floor", box.right, y(data.floors[pay]) - 4, "end", { class: "floor" });
  }
  add("path", { d: `M${line}`, class: "curve" });

  const name = (text, at, kind, below) => {
    const side = x(at[more]) < box.right - 85 ? 1 : -1;
    const [left, top] = [x(at[more]) + 9 * side, y(at[pay]) + below];
    label(text, left, top, side > 0 ? "start" : "end", { class: kind });
  };
  experts.forEach((expert, k) => {
    const [left, top] = [x(expert[more]) - 5, y(expert[pay]) - 5];
    add("rect", { x: left, y: top, width: 10, height: 10, class: "expert" });
    name(data.expert_names[k], expert, "expert", 17);
  });
  add("circle", { cx: x(data.now[more]), cy: y(data.now[pay]), r: 5, class: "now" });
  name("apprentice", data.now, "now", -11);
  add("circle", { cx: x(row[more]), cy: y(row[pay]), r: 9, class: "chosen" });
  chart.setAttribute("viewBox", `0 0 ${width} ${height}`);
  chart.replaceChildren(...marks);
  return (left) => xs[0] + ((left * width - box.left) / (box.right - box.left)) * (xs[1] - xs[0]);
}

// The features beside the pair, with those that fall most first.
function othersOf(data, { more, pay }, row) {
  const change = (i) => (row[i] - data.now[i]) / data.units[i];
  const others = [...row.keys()].filter((i) => i !== more && i !== pay && row[i] !== null);
  return others.sort((i, j) => change(i) - change(j));
}

// What a point gives, in words and as a table of the features that matter most.
function describe(data, frontier, row, price) {
  const { names, now, floors } = data;
  const { more, pay, sizes } = frontier;
  const slight = (i) => 1e-5 * Math.max(sizes[i], Math.abs(now[i]));
  const settled = (value, i) => (Math.abs(value) <= slight(i) ? 0 : value);
  const change = (i) => settled(row[i] - now[i], i);
  const rate = `${plain(price ?? 0)} of ${names[pay]} for each unit of ${names[more]}`;
  let words = `The price here is ${rate}.`;
  if (price === null) words = "There is no conflict: one policy is best on both.";
  else if (row[more] >= frontier.most - slight(more)) {
    words = `No policy does better on ${names[more]}. The last of that gain costs ${rate}.`;
  }
  byId("price").textContent = words;

  const moved = (i) => {
    const verb = change(i) > 0 ? "gains" : "gives up";
    return change(i) ? `${verb} ${plain(Math.abs(change(i)))} of ${names[i]}` : `keeps ${names[i]}`;
  };
  const unmoved = row.every((value, i) => value !== null && !change(i));
  byId("cost").textContent = unmoved
    ? `This is the apprentice.${price === null ? "" : " Move the slider to trade."}`
    : `Against the apprentice, this point ${moved(more)} and ${moved(pay)}.`;

  const known = [...row.keys()].filter((i) => row[i] !== null);
  const others = othersOf(data, frontier, row);
  const shown = [more, pay, ...others.slice(0, data.held)];
  const cells = (kind, ...texts) => texts.map((text) => element(kind, {}, text));
  const lines = shown.map((i) => {
    const figures = [settled(now[i], i), settled(row[i], i), change(i)].map(signed);
    return element("tr", {}, ...cells("th", names[i]), ...cells("td", ...figures));
  });
  const head = element("tr", {}, ...cells("th", "advantage", "now", "here", "change"));
  const table = element("table", {}, element("thead", {}, head), element("tbody", {}, ...lines));
  byId("point").replaceChildren(table);

  const listed = (which) => {
    const some = which.slice(0, 3).map((i) => names[i]);
    return some.join(", ") + (which.length > 3 ? ` and ${which.length - 3} more` : "");
  };
  const falling = others.filter((i) => change(i) < 0);
  const behind = known.filter((i) => data.rival !== "zero" && settled(row[i], i) < 0);
  const broken = known.filter((i) => floors[i] !== null && row[i] < floors[i] - data.rounding[i]);
  byId("warning").textContent = [
    falling.length && `It also gives up some ${listed(falling)}.`,
    behind.length && `It is behind the ${data.rival} on ${listed(behind)}.`,
    broken.length && `It breaks your floor on ${listed(broken)}.`,
    known.length < row.length && "This older file does not say what the other features do.",
    frontier.gap,
  ].filter(Boolean).join(" ");
}

// With a floor on every feature but one, the best policy for that one is this point. Dozens of
// tight floors would stall the search, so only the features in the table are held.
function floorsFor(data, frontier, row) {
  const { more, pay, sizes } = frontier;
  const held = [more, ...othersOf(data, frontier, row).slice(0, data.held)];
  const floor = (i) => {
    if (row[i] === null) return data.lowest[i];
    const value = roundedDown(row[i], sizes[i]);
    const least = held.includes(i) ? value : Math.min(value, data.lowest[i]);
    const own = i === more ? null : data.floors[i];
    return own !== null && row[i] >= own - data.rounding[i] ? Math.max(least, own) : least;
  };
  const free = [...row.keys()].filter((i) => i !== pay && !held.includes(i));
  return [...held, ...free].map((i) => [i, floor(i)]);
}

function explore(data) {
  const [more, pay, slider, amount, chart] = ["more", "pay", "slider", "amount", "chart"].map(byId);
  const command = byId("explorer").querySelector("code");
  const held = new Set(data.curves.flatMap((curve) => curve.pair));
  let chosen = data.curves[0].pair;
  let frontier, amountAt;

  function move(wanted, typed = false) {
    const value = Math.min(Math.max(wanted, frontier.least), frontier.most);
    const { row, price } = frontier.at(value);
    const floors = floorsFor(data, frontier, row);
    slider.value = value;
    if (!typed) amount.value = floors[0][1];
    amountAt = draw(chart, data, frontier, row);
    describe(data, frontier, row, price);
    fill(command, data.learn, floors);
  }

  function slide(value) {
    const step = decade((frontier.most - frontier.least) / 100);
    const inside = frontier.least + step < value && value < frontier.most - step;
    move(inside ? tidy(Math.round(value / step) * step) : value);
  }

  function pick() {
    const [i, j] = [Number(more.value), Number(pay.value)];
    chosen = i === j ? [chosen[1], chosen[0]] : [i, j];
    [more.value, pay.value] = chosen;
    const curve = data.curves.find((each) => chosen.every((k) => each.pair.includes(k)));
    byId("held").hidden = !curve;
    byId("how").textContent = curve
      ? "To get the policy at this point:"
      : "This page does not hold that pair. This writes one that does:";
    if (!curve) {
      fill(command, data.report, chosen.map((k) => [k, ""]));
      return;
    }
    frontier = new Frontier(curve, ...chosen);
    [slider.min, slider.max] = [frontier.least, frontier.most];
    slider.disabled = amount.disabled = frontier.rows.length === 1;
    move(data.now[chosen[0]]);
  }

  for (const [k, select] of [more, pay].entries()) {
    const options = data.names.map((name, i) => element("option", { value: i }, name));
    const group = (label, here) =>
      element("optgroup", { label }, ...options.filter((_, i) => held.has(i) === here));
    if (held.size === options.length) select.append(...options);
    else select.append(group("On this page", true), group("Needs a new page", false));
    select.value = chosen[k];
    select.onchange = pick;
  }
  slider.oninput = () => slide(Number(slider.value));
  amount.oninput = () => isFinite(amount.valueAsNumber) && move(amount.valueAsNumber, true);
  chart.onpointerdown = chart.onpointermove = (event) => {
    const box = chart.getBoundingClientRect();
    if (event.buttons) slide(amountAt((event.clientX - box.left) / box.width));
  };
  byId("explorer").hidden = false;
  // On paper, the plain tables say more than a slider that nobody has moved.
  const section = byId("prices").classList;
  section.add("scripted");
  byId("explorer").oninput = () => section.add("explored");
  chart.onpointerup = () => section.add("explored");
  pick();
}

for (const table of document.querySelectorAll("table")) {
  if (table.tBodies[0].rows.length > 2) sortable(table);
}
document.querySelectorAll(".command").forEach(copyable);
if (byId("frontiers")) explore(JSON.parse(byId("frontiers").textContent));
