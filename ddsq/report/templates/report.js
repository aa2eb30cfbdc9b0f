const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]] };

// A hidden chart has no width, so each is drawn when it is first shown. The page stays usable meanwhile.
async function draw(within) {
  for (const chart of within.querySelectorAll(".chart")) {
    if (chart.data || chart.closest("[hidden]")) continue;
    await Plotly.newPlot(chart, { ...JSON.parse(chart.nextElementSibling.textContent), config });
    await new Promise((resume) => setTimeout(resume));
  }
}

for (const choice of document.querySelectorAll(".choice")) {
  const select = choice.querySelector("select");
  select.selectedIndex = 0;
  select.addEventListener("change", () => {
    choice.querySelectorAll(".grid").forEach((grid, index) => (grid.hidden = index !== select.selectedIndex));
    draw(choice);
  });
}
draw(document).then(() => document.body.classList.add("drawn"));
