// Uses a page through its controls, and judges it by where the browser has put things.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const one = (selector) => document.querySelector(selector);
const texts = (selector) => all(selector).map((each) => each.textContent);
const area = (element) => element.getBoundingClientRect();
const isShown = (element) => area(element).width + area(element).height > 0;
const fire = (element, type) => element.dispatchEvent(new MouseEvent(type, { bubbles: true }));

async function report(visit) {
  const errors = [];
  addEventListener("error", ({ message }) => errors.push(message));
  const findings = await visit().catch((error) => errors.push(error.stack));
  const output = document.body.appendChild(document.createElement("output"));
  output.textContent = JSON.stringify(errors.length > 0 ? { errors } : findings);
}

async function go(name, nth = 0) {
  const arrived = new Promise((resolve) => addEventListener("hashchange", resolve));
  all("nav button").filter((link) => link.firstChild.textContent === name)[nth].click();
  await arrived;
}

function quote(item) {
  fire(item, "mouseover");
  return one("#tip code")?.textContent;
}

function holds(a, b) {
  return a.left - 2 <= b.left && b.right <= a.right + 2 && a.top - 2 <= b.top && b.bottom <= a.bottom + 2;
}

/** Labels that overflow, items that overlap or stick out of their box, and wires that end in the air. */
function flaws() {
  const found = [];
  for (const scene of all(".canvas > svg, .scene").filter(isShown)) {
    const frame = area(scene.matches("svg") ? scene : scene.previousElementSibling);
    const items = all(":scope > g", scene);
    const areas = items.map((item) => area(item.querySelector("rect")));
    items.forEach((item, index) => {
      const [own, label] = [areas[index], item.querySelector(":scope > text, :scope > .head > text")];
      const meets = (other) =>
        other !== own && other.left < own.right - 3 && own.left < other.right - 3 &&
        other.top < own.bottom - 3 && own.top < other.bottom - 3;
      if (!holds(own, area(label))) found.push(`${label.textContent} overflows`);
      if (!holds(frame, own)) found.push(`${label.textContent} sticks out`);
      if (areas.some(meets)) found.push(`${label.textContent} overlaps`);
    });
    const ends = all(":scope > .wire", scene).flatMap((wire) =>
      wire.getAttribute("d").split("M").slice(1).flatMap((piece) => {
        const points = piece.match(/-?\d+,-?\d+/g).map((pair) => new DOMPoint(...pair.split(",")));
        return [points[0], points.at(-1)].map((point) => [wire, point.matrixTransform(wire.getScreenCTM())]);
      }),
    );
    for (const [wire, { x, y }] of ends) {
      const point = new DOMRect(x, y, 0, 0);
      // A terminal that shows no label lies in the first or the last row.
      const isAtEdge = scene.matches(".scene") && Math.min(y - frame.top, frame.bottom - y) < 30;
      const isHeld = holds(frame, point) && (isAtEdge || areas.some((each) => holds(each, point)));
      if (!isHeld) found.push(`the wire ${wire.dataset.tip} is loose`);
    }
  }
  return found;
}

async function foldAndCompare() {
  const opens = one("#name").textContent;
  const dashes = all(".wire").map((wire) => getComputedStyle(wire).strokeDasharray);
  const tip = quote(all(".operation").find((item) => item.textContent === "xor"));
  const height = () => area(one(".canvas > svg")).height;
  const [full, markup] = [height(), one(".canvas").innerHTML];
  const found = { opens, wireStyles: new Set(dashes).size, tip, flawsWhenFolded: [] };
  for (const head of all(".head")) {
    fire(head, "click");
    found.flawsWhenFolded.push(...flaws());
    fire(head, "click");
  }
  found.unfoldRestores = one(".canvas").innerHTML === markup;
  fire(one(".fork-join > .head"), "click");
  found.foldShrinks = height() < full / 2;
  found.foldHides = !all(".fork-join .operation").some(isShown);
  await go("dne");
  found.removed = texts(".canvas .removed");
  found.headings = [texts(".pane h3")];
  await go("dne", 1);
  found.headings.push(texts(".pane h3"));
  return found;
}

async function walkSheets() {
  const found = { opensFolded: all(".operation").length === 0, sheets: 0, quotes: 0, flaws: [] };
  const walk = () => {
    found.sheets += 1;
    found.quotes += all(".operation").filter(quote).length;
    found.flaws.push(...flaws());
    for (let index = 0; index < all(".closed").length; index++) {
      fire(all(".closed")[index], "click");
      walk();
      all("#trail button").at(-2).click();
    }
  };
  walk();
  await go("Input");
  walk();
  return found;
}

async function enterPart() {
  const opensSmall = all(".canvas *").length < 200;
  fire(all(".part")[5], "click");
  await go("dne");
  const [before, after] = all(".canvas").map((canvas) => all(".operation", canvas).map((item) => item.dataset.id));
  const found = { opensSmall, shared: before.some((id) => after.includes(id)), removed: [...new Set(texts(".canvas .removed"))] };
  one("#trail button").click();
  return { ...found, back: all(".operation").length === 0 && all(".part").length > 0 };
}

async function readRounds() {
  const found = {
    opens: one("#name").textContent,
    rounds: Number(one("#caption").textContent.match(/\d+/)[0]),
    criticalCells: all(".cell.critical").length,
    sumOfRows: texts(".stripe .end").reduce((sum, text) => sum + parseInt(text), 0),
    tip: quote(one(".cell.critical")),
  };
  await go("Dependences");
  return { ...found, criticalNodes: all(".operation.critical").length, flaws: flaws() };
}

async function readNames() {
  return {
    tags: [...new Set(all(".canvas > svg *").map((each) => each.tagName))].sort(),
    title: one(".head > text").textContent,
    quote: quote(all(".operation").find((item) => item.textContent.startsWith("opaque"))),
    flaws: flaws(),
  };
}

async function readCircuit() {
  return {
    opens: one("#name").textContent,
    key: [...new Set(all("footer [data-for]").filter(isShown).map((each) => each.dataset.for))],
    reads: all(".operation.access").map(quote),
    flaws: flaws(),
  };
}
