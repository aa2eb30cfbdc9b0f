// Reads out the dot nearest to the pointer. No event is cancelled, so a swipe scrolls the page.

function nearestDot(plot, event) {
  const box = plot.querySelector("svg").getBoundingClientRect();
  const weightOfHeight = plot.closest(".joined") ? 0.1 : 1;
  let nearest = null;
  let least = Infinity;
  for (const dot of plot.querySelectorAll("circle")) {
    const across = box.left + dot.cx.baseVal.value - event.clientX;
    const down = box.top + dot.cy.baseVal.value - event.clientY;
    const distance = Math.hypot(across, down * weightOfHeight);
    if (distance <= least) [nearest, least] = [dot, distance];
  }
  return nearest;
}

function readOut(event) {
  const plot = event.target.closest?.(".plot");
  const dot = plot && nearestDot(plot, event);
  if (!dot) return;
  plot.querySelector("[data-pointed]")?.removeAttribute("data-pointed");
  dot.toggleAttribute("data-pointed");
  const label = document.createElement(dot.dataset.href ? "a" : "span");
  label.textContent = dot.textContent;
  if (dot.dataset.href) label.href = dot.dataset.href;
  plot.parentElement.querySelector(".readout").replaceChildren(label);
  if (event.type === "click" && event.pointerType === "mouse" && !plot.closest("[data-closed]")) label.click();
}

document.addEventListener("pointermove", (event) => event.pointerType === "mouse" && readOut(event));
document.addEventListener("click", readOut);
