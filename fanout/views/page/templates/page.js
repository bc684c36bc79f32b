"use strict";
// Without this a citation jumps to its quote, long lists are folded, and the browser's search works.

const STEP = 100;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const number = (count) => count.toLocaleString("en");
// So that "é" is found however it was typed or stored, and by "e" too.
const plain = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").replace(/\s+/g, " ").trim().toLowerCase();

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const dialog = document.querySelector("dialog");
let pressed;
dialog.addEventListener("pointerdown", ({ target }) => (pressed = target));
// A selection that is dragged out of the pop-up also ends as a click on its backdrop.
dialog.addEventListener("click", ({ target }) => target === dialog && pressed === dialog && dialog.close());

function popUp(figure) {
  dialog.firstElementChild.replaceChildren(figure);
  dialog.showModal();
}

function showCitation(link) {
  const quote = document.getElementById(link.hash.slice(1)).cloneNode(true);
  quote.removeAttribute("id");
  quote.querySelector("a").removeAttribute("href");
  popUp(quote);
}

// Items that can be searched, filtered and sorted. Only those on show are laid out.
class List {
  constructor(section) {
    this.section = section;
    this.shown = section.querySelector(".items");
    this.items = all(".items > *", section);
    this.spare = section.querySelector(".rest");
    this.search = section.querySelector("input[type=search]");
    this.filters = all("[name]:not([name=order])", section);
    this.output = section.querySelector("output");
    this.texts = new Map();
    this.order = "";
    this.spare.hidden = true;
    for (const item of this.items) item.hidden = true;
    for (const controls of all(".controls", section)) controls.hidden = false;
    section.addEventListener("input", ({ target }) => {
      if (target.name === "order") this.order = target.value;
      this.update();
    });
    section.querySelector(".more").addEventListener("click", ({ target }) => {
      if (target.value) this.show(this.most + Number(target.value));
    });
    this.update();
  }

  words(item) {
    return `${item.textContent} ${item.dataset.reason}`;
  }

  // What an item must be like to pass a filter.
  test({ name, value }) {
    return (item) => item.dataset[name].split(" ").includes(value);
  }

  // What an item is sorted by, or null to put it last.
  key(item, name) {
    return name in item.dataset ? Number(item.dataset[name]) : null;
  }

  text(item) {
    if (!this.texts.has(item)) this.texts.set(item, plain(this.words(item)));
    return this.texts.get(item);
  }

  update() {
    const filters = this.filters.filter((each) => each.value !== "");
    const tests = filters.map((each) => this.test(each));
    const query = plain(this.search.value);
    if (query) tests.push((item) => this.text(item).includes(query));
    // Paper shows no controls, so it says what they were set to.
    const said = (each) => `. ${each.ariaLabel}: ${each.selectedOptions?.[0].text ?? each.value}`;
    this.output.dataset.filters = [...filters, ...(query ? [this.search] : [])].map(said).join("");
    this.filtered = tests.length > 0;
    this.found = this.sorted(this.items.filter((item) => tests.every((test) => test(item))));
    this.show(STEP);
  }

  sorted(items) {
    if (!this.order) return items;
    const sign = this.order[0] === "-" ? -1 : 1;
    const { compare } = new Intl.Collator(undefined, { numeric: true });
    const between = (a, b) => (typeof a === "number" && typeof b === "number" ? a - b : compare(a, b));
    return items
      .map((item) => [this.key(item, this.order.replace("-", "")), item])
      .sort(([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : sign * between(a, b)))
      .map(([, item]) => item);
  }

  show(most) {
    this.most = most;
    for (const item of [...this.shown.children]) {
      item.hidden = true;
      this.spare.append(item);
    }
    for (const item of this.found.slice(0, most)) {
      item.hidden = false;
      this.shown.append(item);
    }
    const count = this.found.length;
    const first = count > most ? `the first ${number(most)} are shown` : "";
    const found = this.filtered ? `${number(count)} found` : first && `${number(count)} in all`;
    this.output.value = [found, first].filter(Boolean).join("; ");
    this.section.querySelector(".more").hidden = count <= most;
  }

  // Sets these filters by their names, and clears the rest.
  filter(values) {
    this.search.value = "";
    for (const each of this.filters) each.value = values[each.name] ?? "";
    this.update();
  }

  reveal(inner) {
    const item = this.items.find((each) => each.contains(inner));
    if (!item) return;
    if (!this.found.includes(item)) this.filter({});
    this.show(Math.max(this.most, this.found.indexOf(item) + 1));
    item.open = inner.open = true;
  }
}

const COMPARISONS = { "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b, "=": (a, b) => a === b };

// The rows. A column's filter is named by the column's number.
class Sheet extends List {
  constructor(section) {
    super(section);
    this.heads = [...section.querySelector("thead tr").cells];
    for (const head of this.heads) {
      const button = element("button", ...head.childNodes);
      head.append(button);
      button.addEventListener("click", () => this.sortBy(head));
    }
    section.querySelector("[type=reset]").addEventListener("click", () => this.filter({}));
    this.shown.addEventListener("click", ({ target }) => getSelection().isCollapsed && this.open(target));
    this.shown.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault(); // or it would press the pop-up's button too
      this.open(event.target);
    });
  }

  words(row) {
    return [...row.cells].map((cell) => `${cell.textContent} ${cell.title}`).join(" ");
  }

  test(filter) {
    const { name, value } = filter;
    if (name === "reason") return super.test(filter);
    if (name === "passed") return (row) => Number(row.dataset.passed) >= Number(value);
    if (name === "evidence") return (row) => row.querySelector(`.${value}`);
    const column = filter.closest("td").cellIndex;
    if (filter.matches("select")) return (row) => row.cells[column].dataset.in.split(" ").includes(value);
    const [, sign = "=", amount] = value.replaceAll(" ", "").match(/^([<>]=?|=)?(-?\d*\.?\d+)$/) ?? [];
    const part = plain(value);
    return (row) => {
      const { dataset, textContent } = row.cells[column];
      if (amount && dataset.number) return COMPARISONS[sign](Number(dataset.number), Number(amount));
      return plain(textContent).includes(part);
    };
  }

  key(row, column) {
    const { dataset, textContent } = row.cells[column];
    return dataset.number ? Number(dataset.number) : textContent || null;
  }

  sortBy(head) {
    const next = head.ariaSort === "ascending" ? "descending" : head.ariaSort ? null : "ascending";
    for (const each of this.heads) each.ariaSort = each === head ? next : null;
    this.order = next ? `${next === "descending" ? "-" : ""}${head.cellIndex}` : "";
    this.update();
  }

  show(most) {
    super.show(most);
    const labels = all("thead tr:first-child th", this.shown.parentElement).map((head) => head.textContent);
    for (const cell of all("td:not([tabindex])", this.shown)) {
      cell.tabIndex = 0;
      cell.dataset.label = labels[cell.cellIndex]; // for paper, where a wide row is set as a card
    }
  }

  open(target) {
    const cell = target.closest("td");
    if (!cell) return;
    const row = cell.parentElement;
    const { label, place = "", before = "", after = "", said, rtl } = cell.dataset;
    const copy = (each) => each.firstElementChild.cloneNode(true);
    const figure = element("figure", element("figcaption", element("b", row.cells[0].textContent), ` ${place}`));
    figure.append(element("h3", label), copy(cell));
    if (said) figure.append(element("pre", said));
    if (cell.title) {
      const quote = element("blockquote", element("span", before), element("mark", cell.title), element("span", after));
      quote.firstChild.className = quote.lastChild.className = "context";
      quote.dir = rtl === undefined ? "ltr" : "rtl";
      figure.append(quote);
    }
    const ownEvidence = cell.matches(".quoted") && !cell.title;
    if (ownEvidence) {
      const read = this.heads.filter((head) => head.matches(".read"));
      figure.append(...read.map((head) => element("blockquote", copy(row.cells[head.cellIndex]))));
    }
    const meaning = cell.className && this.section.querySelector(`.key .${cell.className}`).title;
    figure.append(element("small", ownEvidence ? "A short record is its own evidence." : meaning));
    popUp(figure);
  }
}

const lists = new Map(all("section.list").map((each) => [each, new (each.id === "rows" ? Sheet : List)(each)]));

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  const target = link && document.getElementById(link.hash.slice(1));
  if (!target) return;
  const list = lists.get(target.closest("section"));
  if (link.matches(".cite")) {
    event.preventDefault();
    showCitation(link);
  } else if (link.dataset.filter) list.filter(JSON.parse(link.dataset.filter));
  else list?.reveal(target);
});

// Paper has nothing to click, so it gets all that is folded and all that the filters let through.
let restore = null;
function unfold() {
  if (restore) return;
  const folded = all("details:not([open])");
  const lengths = [...lists.values()].map((list) => [list, list.most]);
  for (const each of folded) each.open = true;
  for (const [list] of lengths) list.show(Infinity);
  restore = () => {
    for (const each of folded) each.open = false;
    for (const [list, most] of lengths) list.show(most);
    restore = null;
  };
}
addEventListener("beforeprint", unfold);
addEventListener("afterprint", () => restore?.());
