// Folds boxes down to their heads. Nothing moves sideways, so wires keep their places: each row
// gets as low as its boxes allow, and all that lies below it moves up.

/** The value that an attribute had when the element was drawn. */
function drawn(element, name) {
  element.drawn ??= {};
  return (element.drawn[name] ??= element.getAttribute(name));
}

/** Fits a scene to the boxes that are folded, and returns the height that this saves. */
function fitScene(scene, head) {
  const rows = new Map();
  for (const box of scene.querySelectorAll(":scope > .open")) {
    const top = Number(drawn(box, "transform").match(/,(\d+)/)[1]);
    const [full, now] = fitBox(box, head);
    const row = rows.get(top) ?? { full: 0, now: 0 };
    rows.set(top, { full: Math.max(row.full, full), now: Math.max(row.now, now) });
  }
  const savedAbove = (y) =>
    [...rows].reduce((sum, [top, { full, now }]) => (top + full <= y ? sum + full - now : sum), 0);
  for (const child of scene.children) {
    const name = child.matches("path") ? "d" : "transform";
    const moved = drawn(child, name)?.replace(/,(\d+)/g, (_, y) => `,${y - savedAbove(Number(y))}`);
    if (moved) child.setAttribute(name, moved);
  }
  return savedAbove(Infinity);
}

/** Returns the height of a box when all is unfolded, and its height now. */
function fitBox(box, head) {
  const [frame, scene] = box.children;
  const full = Number(drawn(frame, "height"));
  const now = box.matches(".folded") ? head : full - fitScene(scene, head);
  frame.setAttribute("height", now);
  return [full, now];
}
