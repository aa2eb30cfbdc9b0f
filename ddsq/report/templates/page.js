const texts = JSON.parse(document.getElementById("texts").textContent);

function figureOf(chart) {
  const figure = JSON.parse(chart.nextElementSibling.textContent);
  for (const trace of figure.data) {
    for (const key of ["customdata", "hovertext"]) trace[key] &&= trace[key].map((number) => texts[number]);
  }
  return figure;
}

// A hidden chart has no width, so each is drawn when it is first shown. The page stays usable meanwhile.
async function draw(within) {
  for (const chart of within.querySelectorAll(".chart")) {
    if (chart.data || chart.closest("[hidden]")) continue;
    await drawChart(chart, figureOf(chart));
    await new Promise((resume) => setTimeout(resume));
  }
}

for (const choice of document.querySelectorAll(".choice")) {
  const select = choice.querySelector("select");
  select.selectedIndex = 0;
  select.addEventListener("change", () => {
    choice.querySelectorAll(".option").forEach((option, index) => (option.hidden = index !== select.selectedIndex));
    draw(choice);
  });
}
draw(document).then(() => document.body.classList.add("drawn"));
