// Pages are built from elements and text nodes, never from markup, so that no text can become code.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name === 'style') Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false && child !== '') element.append(child);
  }
  return element;
}

// h makes an element from 'tag.class.class', its attributes and its children.
export function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split('.');
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(' ');
  return fill(element, attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

// morph makes the children of live equal to those of next. It touches only what differs,
// so that focus, selected text and the scroll position survive an update.
export function morph(live, next) {
  let old = live.firstChild;
  for (const fresh of [...next.childNodes]) {
    if (!old) {
      live.append(fresh);
      continue;
    }
    const after = old.nextSibling;
    if (old.nodeName !== fresh.nodeName) old.replaceWith(fresh);
    else if (!old.isEqualNode(fresh)) update(old, fresh);
    old = after;
  }
  while (old) {
    const after = old.nextSibling;
    old.remove();
    old = after;
  }
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const {name, value} of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The content policy forbids style attributes, but not the style object.
    if (name === 'style') old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  morph(old, fresh);
}
