// Users' text enters the page only through these, so it stays text.

export const find = (selector, parent = document) => parent.querySelector(selector);

export function element(tag, className = "", text = "") {
  const made = document.createElement(tag);
  made.className = className;
  made.textContent = text;
  return made;
}

// Leaves equal text alone, so that a selection in it survives a refresh.
export function setText(target, text) {
  if (target.textContent !== String(text)) target.textContent = text;
}

// `tone` is "good", "busy", "bad" or "idle".
export function setState(target, text, tone) {
  setText(target, text);
  target.className = `state ${tone}`;
}

// Moves only the children that are out of place, so that the others keep the focus.
export function setChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) {
    if (!wanted.has(child)) child.remove();
  }
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) {
      next = next.nextElementSibling;
    } else {
      parent.insertBefore(child, next);
    }
  }
}

// Empty cells, each with the class of its column's heading.
export function makeRow(table) {
  const row = element("tr");
  for (const heading of table.tHead.rows[0].cells) row.append(element("td", heading.className));
  return row;
}
