// Draws one of ddsq's figures in the page's own text colour. Drawing again in the same element updates it.
function drawChart(element, figure) {
  const font = { ...figure.layout.font, color: getComputedStyle(element).color };
  // A finger that drags over a chart means to scroll the page.
  const dragmode = matchMedia("(any-pointer: coarse)").matches ? false : "zoom";
  const config = { responsive: true, displayModeBar: false, showTips: false };
  return Plotly.react(element, figure.data, { ...figure.layout, font, dragmode }, config);
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const chart of document.querySelectorAll(".js-plotly-plot")) {
    Plotly.relayout(chart, { "font.color": getComputedStyle(chart).color });
  }
});
