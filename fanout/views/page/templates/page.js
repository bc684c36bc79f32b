"use strict";
// Without this a citation jumps to its quote, long lists are folded, and the browser's search works.

const STEP = 100;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const number = (count) => count.toLocaleString("en");
// So that "é" is found however it was typed or stored, and by "e" too.
const plain = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").replace(/\s+/g, " ").trim().toLowerCase();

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
    const tests = this.filters.filter((each) => each.value !== "").map((each) => this.test(each));
    const query = plain(this.search.value);
    if (query) tests.push((item) => this.text(item).includes(query));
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
    this.section.querySelector("output").value = [found, first].filter(Boolean).join("; ");
    this.section.querySelector(".more").hidden = count <= most;
  }

  // Sets these filters by their names, and clears the rest.
  filter(values) {
    this.search.value = "";
    for (const each of this.filters) each.value = values[each.name] ?? "";
    this.update();
  }

  reveal(element) {
    const item = this.items.find((each) => each.contains(element));
    if (!item) return;
    if (!this.found.includes(item)) this.filter({});
    this.show(Math.max(this.most, this.found.indexOf(item) + 1));
    item.open = element.open = true;
  }
}

const lists = new Map(all("section.list").map((section) => [section, new List(section)]));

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
