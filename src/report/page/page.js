// Shows the views. All markup comes from rivus, escaped; any other text is only ever set as text.

const byId = (id) => document.getElementById(id);
const { views, sheets, lines, head } = JSON.parse(byId("data").textContent);
const SVG = "http://www.w3.org/2000/svg";
const LEFT_OUT =
  "This picture is left out, to keep the page small. " +
  "Run fewer passes with -p, or give rivus a smaller part of the program.";

const state = {
  view: 0,
  /** The closed boxes that have been entered, outermost first. */
  trail: [],
  /** The ids of the folded boxes. */
  folded: new Set(),
  zoom: 1,
};

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { onclick });
}

/** The id of each item on a sheet, and for a closed box the sheet that it leads to. */
function itemsOn(sheet) {
  const found = sheets[sheet]?.markup.matchAll(/data-id='([^']*)'(?: data-sheet='(\d+)')?/g);
  return [...(found ?? [])].map(([, id, inside]) => ({ id, sheet, inside }));
}

/** All items under the sheet `root`, by id. */
function survey(root) {
  const [items, pending] = [new Map(), [root]];
  for (const sheet of pending) {
    for (const item of itemsOn(sheet)) {
      items.set(item.id, item);
      if (item.inside) pending.push(item.inside);
    }
  }
  return { root, items, isWhole: pending.every((sheet) => sheet in sheets) };
}

/** The sheet of a graph that a step of the trail leads to. A part is known by what it held. */
function sheetOf({ items }, { id, held }) {
  const box = items.get(id);
  return box ? (box.inside ?? box.sheet) : items.get(held.find((id) => items.has(id)))?.sheet;
}

function pane(heading, drawing) {
  const canvas = element("div", "canvas");
  if (drawing) {
    const picture = canvas.appendChild(document.createElementNS(SVG, "svg"));
    picture.classList.add("picture");
    picture.innerHTML = drawing.markup;
    picture.drawing = drawing;
    // The page has tips of its own, which show at once.
    for (const title of picture.querySelectorAll("title")) {
      title.parentNode.dataset.tip = title.textContent;
      title.remove();
    }
    for (const head of picture.querySelectorAll(".head")) {
      head.insertAdjacentHTML("beforeend", "<path class='arrow' d='M7,8h8l-4,7z'/>");
    }
  } else {
    canvas.append(element("p", "", LEFT_OUT));
  }
  canvas.onscroll = () => follow(canvas);
  return element("section", "pane", canvas, heading ? element("h3", "", heading) : "");
}

/** The innermost sheet of the trail that `own` has. What `other` lacks gets the class `change`. */
function sheetPane(heading, own, other, change) {
  const entered = state.trail.map((step) => sheetOf(own, step));
  const made = pane(heading, sheets[entered.findLast((sheet) => sheet !== undefined) ?? own.root]);
  for (const item of other ? made.querySelectorAll("[data-id]:not(.arm)") : []) {
    const [inside, same] = [item.dataset.sheet, other.items.get(item.dataset.id)];
    if (!same && other.isWhole && !item.matches(".part")) item.classList.add(change);
    else if (inside && same?.inside && inside !== same.inside) item.classList.add("changed");
  }
  return made;
}

/** Whether a pass has left both the picture and the sizes as they were. */
function isIdle(index) {
  const { sheet, before, after } = views[index];
  const hasSizes = after.nodes === before.nodes && after.inputs === before.inputs;
  return hasSizes && sheet !== null && sheet === views[index - 1]?.sheet;
}

function panes(view) {
  if (view.drawing) return [pane("", view.drawing)];
  const after = survey(view.sheet);
  if (view.kind !== "pass") return [sheetPane("", after)];
  const before = survey(views[state.view - 1]?.sheet);
  if (isIdle(state.view)) return [sheetPane("Unchanged", after)];
  if (!byId("compare").checked) return [sheetPane("", after, before, "added")];
  return [sheetPane("Before", before, after, "removed"), sheetPane("After", after, before, "added")];
}

const pictures = () => [...document.querySelectorAll(".canvas > svg")];
const canvases = () => [...document.querySelectorAll(".canvas")];

/** Applies the folds and the zoom. */
function refit() {
  for (const picture of pictures()) {
    for (const box of picture.querySelectorAll(".open")) {
      box.classList.toggle("folded", state.folded.has(box.dataset.id));
    }
    const { width, height } = picture.drawing;
    const left = height - fitScene(picture, head);
    picture.setAttribute("viewBox", `0 0 ${width} ${left}`);
    picture.setAttribute("width", width * state.zoom);
    picture.setAttribute("height", left * state.zoom);
  }
}

/** Zooms so that the pictures' widths fit, but no further out than `least`. */
function fitWidth(least) {
  const room = (picture) => (picture.parentNode.offsetWidth - 48) / picture.drawing.width;
  state.zoom = Math.max(least, Math.min(1, ...pictures().map(room)));
  refit();
}

/** Zooms, and keeps in place what is at `point`, or else in the middle. */
function zoomBy(factor, point, canvas = canvases()[0]) {
  const picture = canvas.querySelector("svg");
  if (!picture) return;
  const [frame, old] = [canvas.getBoundingClientRect(), picture.getBoundingClientRect()];
  const { x, y } = point ?? { x: frame.x + frame.width / 2, y: frame.y + frame.height / 2 };
  state.zoom = Math.min(4, Math.max(0.02, state.zoom * factor));
  refit();
  const now = picture.getBoundingClientRect();
  const scale = now.width / old.width;
  canvas.scrollBy(now.x + (x - old.x) * scale - x, now.y + (y - old.y) * scale - y);
}

/** The pane under the pointer takes the other along. */
function follow(leader) {
  if (!leader.matches(":hover")) return;
  for (const canvas of canvases().filter((canvas) => canvas !== leader)) {
    canvas.scrollTo(leader.scrollLeft, leader.scrollTop);
  }
}

function show() {
  const view = views[state.view];
  byId("name").textContent = view.name;
  byId("caption").textContent = view.caption;
  byId("compare-label").hidden = view.kind !== "pass";
  byId("tip").hidden = true;
  links.forEach((link, index) => link.setAttribute("aria-current", index === state.view));
  links[state.view].scrollIntoView({ block: "nearest" });
  for (const key of document.querySelectorAll("[data-for]")) {
    key.hidden = !key.dataset.for.includes(view.kind);
  }
  const step = ({ label }, depth) => button("", () => enter(state.trail.slice(0, depth)), label);
  byId("trail").replaceChildren(...[{ label: "top" }, ...state.trail].map(step));
  byId("trail").hidden = state.trail.length === 0;
  byId("panes").replaceChildren(...panes(view));
  byId("folding").hidden = !document.querySelector(".open");
  fitWidth(0.7);
  for (const canvas of canvases()) {
    const first = canvas.querySelector(".removed, .added, .changed") ?? canvas.querySelector("g");
    const [frame, item] = [canvas.getBoundingClientRect(), first?.getBoundingClientRect()];
    if (item?.right > frame.right) canvas.scrollBy(item.left - frame.left - frame.width / 3, 0);
    if (item?.top > frame.bottom - 40) canvas.scrollBy(0, item.top - frame.top - frame.height / 3);
  }
}

function enter(trail) {
  state.trail = trail;
  show();
}

/** The address names the view, so that the browser's history and bookmarks work. */
function showAddressed() {
  const named = Number(location.hash.slice(1) || NaN);
  const last = views.findLastIndex(({ kind }) => kind !== "pass");
  const next = named in views ? named : Math.max(last, 0);
  const isOfGraph = (index) => ["graph", "pass"].includes(views[index].kind);
  const keepsTrail = isOfGraph(state.view) && isOfGraph(next);
  state.view = next;
  enter(keepsTrail ? state.trail : []);
}

function link({ name, kind, before, after }, index) {
  const go = () => (location.hash = index);
  if (kind !== "pass") return byId("views").appendChild(button("", go, name));
  const change = after.nodes - before.nodes;
  const cells = [
    element("span", "", name),
    change < 0 ? element("span", "fewer", `−${-change}`) : "",
    change > 0 ? element("span", "more", `+${change}`) : "",
    element("span", "", after.nodes),
  ];
  return byId("passes").appendChild(button(isIdle(index) ? "idle" : "", go, ...cells));
}

function hover({ target, clientX, clientY }) {
  const [tip, item] = [byId("tip"), target.closest("[data-tip]")];
  const owner = item?.matches(".head") ? item.parentNode : item;
  const line = owner?.dataset.line;
  document.querySelectorAll(".lit").forEach((lit) => lit.classList.remove("lit"));
  document.querySelectorAll(`[data-line='${line}']`).forEach((each) => each.classList.add("lit"));
  tip.hidden = !item;
  if (!item) return;
  tip.replaceChildren(item.dataset.tip, lines[line] ? element("code", "", lines[line]) : "");
  tip.style.left = `${Math.max(0, Math.min(clientX + 14, innerWidth - tip.offsetWidth - 8))}px`;
  const fitsBelow = clientY + 18 + tip.offsetHeight < innerHeight;
  tip.style.top = `${fitsBelow ? clientY + 18 : clientY - tip.offsetHeight - 8}px`;
}

function click({ target }) {
  const [closed, box] = [target.closest(".closed"), target.closest(".head")?.parentNode];
  if (closed) {
    const label = closed.textContent.replace(/ · [^·]*$/, "");
    const ids = closed.matches(".part") ? itemsOn(closed.dataset.sheet).map(({ id }) => id) : [];
    const held = [...ids.splice(ids.length / 2), ...ids];
    enter([...state.trail, { id: closed.dataset.id, label, held }]);
  } else if (box) {
    state.folded.delete(box.dataset.id) || state.folded.add(box.dataset.id);
    refit();
  }
}

const links = views.map(link);
byId("passes-heading").hidden = !views.some(({ kind }) => kind === "pass");
byId("compare").onchange = show;
byId("smaller").onclick = () => zoomBy(0.8);
byId("larger").onclick = () => zoomBy(1.25);
byId("fit").onclick = () => fitWidth(0);
byId("fold").onclick = () => {
  document.querySelectorAll(".open:not(.arm)").forEach((box) => state.folded.add(box.dataset.id));
  refit();
};
byId("unfold").onclick = () => {
  state.folded.clear();
  refit();
};
byId("panes").onclick = click;
byId("panes").onmouseover = byId("panes").onmouseleave = hover;
byId("panes").onmousemove = ({ target, buttons, movementX, movementY }) => {
  if (buttons === 1) target.closest("svg")?.parentNode.scrollBy(-movementX, -movementY);
};
byId("panes").onwheel = (event) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY / 400), event, event.target.closest(".canvas") ?? undefined);
};
onkeydown = ({ key }) => links[state.view + { j: 1, k: -1 }[key]]?.click();
if (views.length > 0) {
  onhashchange = showAddressed;
  showAddressed();
}
