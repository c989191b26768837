const VERDICTS = ["unchanged", "proved", "assumed", "tested", "unsupported", "rejected", "miscompile", "illegal", "crash"];
// So that the map can be read without its colours.
const MARKS = ["", "", "a", "t", "u", "r", "M", "I", "C"];
const ROW_HEIGHT = 20;

const data = JSON.parse(document.getElementById("data").textContent);
const [filter, verdict, pass, count, legend, map, headings, rows, details] =
  "filter verdict pass count legend map headings rows details".split(" ").map((id) => document.getElementById(id));

data.functions.forEach((each, number) => {
  each.number = number;
  const weakest = (each.weakest ?? []).map((text) => data.texts[text]);
  each.words = [each.name, data.files[each.file][0], ...weakest].join(" ").toLowerCase();
});
const weakestFirst = data.functions.toSorted((a, b) => VERDICTS.indexOf(b.verdict) - VERDICTS.indexOf(a.verdict));
let shown = weakestFirst;
let chosen = null;

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** @type {(rank: number) => HTMLElement} */
function cell(rank) {
  return element("span", `cell ${VERDICTS[rank]}`, MARKS[rank] || "\u00a0");
}

/** @type {(each: object, position: number) => HTMLElement} */
function row(each, position) {
  const name = element("a", "name", each.name || "(no name)");
  name.href = `#${each.number}`;
  name.title = each.name;
  const file = element("span", "file", data.files[each.file][0].replace(/ \(.*/, "").split("/").pop());
  file.title = data.files[each.file][0];
  const made = element("div", each === chosen ? "row chosen" : "row", name, file);
  made.append(element("span", `chain ${each.verdict}`, each.verdict));
  [...each.cells].forEach((digit, column) => {
    const own = made.appendChild(cell(Number(digit)));
    own.title = `${data.columns[column]}: ${VERDICTS[Number(digit)]}`;
    own.dataset.column = column;
  });
  made.style.top = `${position * ROW_HEIGHT}px`;
  made.addEventListener("click", (event) => {
    event.preventDefault();
    location.hash = [each.number, event.target.dataset.column].filter((part) => part !== undefined).join("-");
  });
  return made;
}

/** @type {() => void} */
function draw() {
  const first = Math.floor(map.scrollTop / ROW_HEIGHT);
  const inView = shown.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT));
  rows.replaceChildren(...inView.map((each, offset) => row(each, first + offset)));
}

/** With a pass chosen, the verdict is that of the pass. @type {() => void} */
function applyFilters() {
  const words = filter.value.toLowerCase().split(/\s+/);
  const verdictOf = (each) => (pass.value ? VERDICTS[Number(each.cells[pass.value])] : each.verdict);
  const fits = (each) => (verdict.value ? verdictOf(each) === verdict.value : verdictOf(each) !== "unchanged");
  shown = weakestFirst.filter((each) => fits(each) && words.every((word) => each.words.includes(word)));
  count.textContent = `${shown.length} of ${data.functions.length} shown`;
  headings.querySelectorAll("button").forEach((it, column) => it.classList.toggle("chosen", `${column}` === pass.value));
  rows.style.height = `${shown.length * ROW_HEIGHT}px`;
  map.scrollTop = 0;
  draw();
}

/** @type {(each: object, column: number, isChosen: boolean) => HTMLElement[]} */
function linkRows(each, column, isChosen) {
  const own = VERDICTS[Number(each.cells[column])];
  const className = isChosen ? "chosen" : "";
  const made = [element("tr", className, element("td", "", data.columns[column]), element("td", own, own))];
  for (const [, id, sentences] of each.notes.filter((note) => note[0] === column)) {
    const list = element("ul", "", ...sentences.map((text) => element("li", "", data.texts[text])));
    if (id) list.append(element("li", "", Object.assign(element("a", "", id), { href: `${encodeURIComponent(id)}/report.md` })));
    made.push(element("tr", className, Object.assign(element("td", "", list), { colSpan: 2 })));
  }
  return made;
}

/** The address names a function, and perhaps a pass. @type {() => void} */
function showDetails() {
  const [number, column] = location.hash.slice(1).split("-");
  chosen = data.functions[number] ?? null;
  details.hidden = !chosen;
  draw();
  if (!chosen) return;
  const [file, command, provenance] = data.files[chosen.file];
  const close = element("button", "", "Close");
  close.addEventListener("click", () => (location.hash = "map"));
  const summary = element("p", "", element("b", chosen.verdict, chosen.verdict));
  if (chosen.weakest) summary.append(`. The weakest link is ${chosen.weakest.map((text) => data.texts[text]).join(": ")}`);
  const changing = [...chosen.cells].flatMap((digit, each) => (digit === " " ? [] : [each]));
  details.replaceChildren(
    close,
    element("h2", "", chosen.name),
    element("p", "note", file),
    summary,
    element("p", "", "Instruction selection: ", element("span", chosen.selection, chosen.selection)),
    element("table", "", ...changing.flatMap((each) => linkRows(chosen, each, `${each}` === column))),
    element("p", "note", `${provenance}.`),
    element("code", "note", command),
  );
  details.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
}

headings.append(element("span", "name", "Function"), element("span", "file", "File"), element("span", "chain", "Chain"));
data.columns.forEach((title, column) => {
  pass.add(new Option(title, column));
  headings.appendChild(element("button", "", title)).addEventListener("click", () => {
    pass.value = pass.value === `${column}` ? "" : column;
    applyFilters();
  });
});
VERDICTS.forEach((name, rank) => {
  if (!data.functions.some((each) => each.verdict === name || each.cells.includes(rank))) return;
  verdict.add(new Option(name));
  legend.append(element("span", "", cell(rank), name));
});
legend.append(element("span", "note", "An empty place is a pass that left the function alone."));

for (const control of [filter, verdict, pass]) control.addEventListener("input", applyFilters);
map.addEventListener("scroll", draw);
addEventListener("resize", draw);
addEventListener("hashchange", showDetails);
addEventListener("keydown", (event) => event.key === "Escape" && chosen && (location.hash = "map"));
applyFilters();
showDetails();
