// Asks for the page again and changes only what differs, so that the reader keeps selection, focus and place.

const REFRESH_MS = 2000;
const live = document.getElementById("campaigns");
const viewer = live.dataset.viewer;

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

// Children are told apart by their data-key, and otherwise by their order among those of their kind.
function keyedChildren(parent) {
  const counts = new Map();
  return new Map([...parent.childNodes].map((node) => {
    const kind = `${node.nodeName} ${node.dataset?.key ?? ""}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    return [`${kind} ${counts.get(kind)}`, node];
  }));
}

function updateAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "data-pointed") continue; // the reader's own
    if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
    else if (shown.getAttribute(name) !== fresh.getAttribute(name)) shown.setAttribute(name, fresh.getAttribute(name));
  }
}

// Selected text stays as it is until the reader lets go of it, unless there will be no other chance.
function update(shown, fresh, isLast) {
  if (shown.isEqualNode(fresh) || shown.dataset?.keep !== undefined) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (isLast || !isSelected(shown)) shown.nodeValue = fresh.nodeValue;
    return;
  }
  updateAttributes(shown, fresh);
  const old = keyedChildren(shown);
  const wanted = keyedChildren(fresh);
  for (const [key, node] of old) {
    if (!wanted.has(key) && (isLast || !isSelected(node))) node.remove();
  }
  // A node that is moved loses its selection, so new nodes and blank space go around those that stay.
  let previous = null;
  for (const [key, node] of wanted) {
    const kept = old.get(key);
    if (kept) update(kept, node, isLast);
    const placed = kept ?? node;
    const follows = !previous || previous.compareDocumentPosition(placed) & Node.DOCUMENT_POSITION_FOLLOWING;
    const isInPlace = kept && follows && kept.nodeValue?.trim() !== "";
    const next = previous ? previous.nextSibling : shown.firstChild;
    if (!isInPlace && placed !== next) shown.insertBefore(placed, next);
    previous = placed;
  }
}

async function refresh() {
  let page = null;
  try {
    const address = location.origin + location.pathname + location.search;
    const response = await fetch(address, { headers: { "X-Viewer": viewer }, signal: AbortSignal.timeout(20000) });
    if (response.status === 404) return location.reload();
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    // It keeps asking: Flower comes back on the same port.
  }
  setTimeout(refresh, REFRESH_MS);
  const fresh = page?.getElementById("campaigns");
  const trouble = page?.getElementById("trouble")?.textContent;
  const isStale = !fresh || Boolean(trouble && live.querySelector("[data-campaign]"));
  if (!isStale) {
    update(live, fresh, "closed" in fresh.dataset);
    document.title = page.title;
  }
  const why = document.getElementById("why-stale");
  const reason = trouble ?? "Flower does not answer";
  if (why.textContent !== reason) why.textContent = reason;
  document.getElementById("stale").hidden = !isStale || "closed" in live.dataset;
}

live.addEventListener("change", (event) => event.target.form?.requestSubmit());
setTimeout(refresh, REFRESH_MS);
