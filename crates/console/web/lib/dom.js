// Pages describe themselves as trees of plain objects, and `render` changes only what differs, so that an update keeps
// focus, selection and scroll. A string only ever becomes a text node or an attribute's value, never markup.

/**
 * Attributes, and: `key`, which follows an element as its siblings change; `on…` handlers; `--…` CSS variables; and
 * `holdsStill`, which leaves an element as it is while the reader has focus or a selection in it.
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Props
 */
/** @typedef {{ tag: string, props: Props, children: (View | string)[] }} View */
/** @typedef {View | string | number | false | null | undefined | Content[]} Content */

const SVG_TAGS = new Set(["svg", "path"]);
/** Control characters but for tabs and line feeds, and those that reverse the text after them. */
const UNSEEN = /[^\P{Cc}\t\n]|\p{Bidi_Control}/gu;

/** @type {WeakMap<Node, Props>} */
const shownProps = new WeakMap();

/**
 * @param {string} selector A tag and its classes, such as `td.number`.
 * @param {Props} [props]
 * @param {Content[]} content
 * @returns {View}
 */
export function h(selector, props = {}, ...content) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || null }, children: flatten(content) };
}

/**
 * @param {Element} parent
 * @param {Content} content
 */
export function render(parent, content) {
  const selection = getSelection();
  patchChildren(parent, flatten(content), selection?.type === "Range" ? selection.getRangeAt(0) : null);
}

/**
 * @param {Content} content
 * @returns {(View | string)[]}
 */
function flatten(content) {
  if (Array.isArray(content)) return content.flatMap(flatten);
  if (content === false || content === null || content === undefined || content === "") return [];
  return [typeof content === "object" ? content : String(content).replace(UNSEEN, escape)];
}

/** @param {string} character */
function escape(character) {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/**
 * @param {string} tag
 * @param {Props} [props]
 */
function identity(tag, props) {
  return `${tag} ${props?.key ?? ""}`;
}

/**
 * @param {Element} parent
 * @param {(View | string)[]} views
 * @param {Range | null} selected
 */
function patchChildren(parent, views, selected) {
  const spare = Map.groupBy(parent.childNodes, (node) => identity(node.nodeName.toLowerCase(), shownProps.get(node)));
  const nodes = views.map((view) => {
    if (typeof view === "string") return patchText(spare.get(identity("#text"))?.shift(), view, selected);
    return patchElement(spare.get(identity(view.tag, view.props))?.shift(), view, selected);
  });
  for (const node of [...spare.values()].flat()) node.remove();
  // To move a node takes its focus and selection, so the one in use stays, and the others move around it.
  const anchor = nodes.findIndex((node) => node.isConnected && isInUse(node, selected));
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    if (node === next || index === anchor) next = node.nextSibling;
    else parent.insertBefore(node, next);
  });
}

/**
 * @param {Node} node
 * @param {Range | null} selected
 */
function isInUse(node, selected) {
  return node.contains(document.activeElement) || Boolean(selected?.intersectsNode(node));
}

/**
 * @param {ChildNode | undefined} node
 * @param {string} text
 * @param {Range | null} selected
 */
function patchText(node, text, selected) {
  if (!node) return document.createTextNode(text);
  if (node.nodeValue !== text && node !== selected?.startContainer && node !== selected?.endContainer) {
    node.nodeValue = text;
  }
  return node;
}

/**
 * @param {ChildNode | undefined} node
 * @param {View} view
 * @param {Range | null} selected
 */
function patchElement(node, { tag, props, children }, selected) {
  if (node && props.holdsStill && isInUse(node, selected)) return node;
  const namespace = `http://www.w3.org/${SVG_TAGS.has(tag) ? "2000/svg" : "1999/xhtml"}`;
  const element = /** @type {HTMLElement} */ (node ?? document.createElementNS(namespace, tag));
  const before = shownProps.get(element) ?? {};
  for (const name of Object.keys({ ...before, ...props })) {
    if (before[name] !== props[name]) setProp(element, name, props[name]);
  }
  shownProps.set(element, props);
  patchChildren(element, children, selected);
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {Props[string]} value
 */
function setProp(element, name, value) {
  if (name === "key" || name === "holdsStill") return;
  if (name.startsWith("on")) element.addEventListener(name.slice(2), dispatch);
  else if (name.startsWith("--")) element.style.setProperty(name, String(value ?? ""));
  else if (name === "value") Reflect.set(element, name, value ?? "");
  else if (value === null || value === undefined) element.removeAttribute(name);
  else element.setAttribute(name, String(value));
}

/**
 * The one listener of every element, which calls the handler of its latest view.
 * @this {HTMLElement}
 * @param {Event} event
 */
function dispatch(event) {
  const handler = shownProps.get(this)?.[`on${event.type}`];
  if (typeof handler === "function") handler(event);
}
