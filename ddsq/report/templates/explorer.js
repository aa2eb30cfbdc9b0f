// Looks up the predictions that Python worked out for the chosen configuration.
(() => {
  const section = document.getElementById("predict");
  const { parameters, start, chosen, command, results, remarks } = JSON.parse(
    document.getElementById("predictions").textContent,
  );
  const selects = [...section.querySelectorAll("select")];

  const unbroken = (textContent) => Object.assign(document.createElement("span"), { textContent, className: "whole" });

  // The configuration with the fewest other changes, among those with the value just chosen.
  function nearest(wanted, fixed) {
    let best = { row: 0, changes: Infinity };
    for (let row = 0; row < chosen[0].length; row++) {
      const changes = chosen.reduce(
        (sum, codes, position) => (codes[row] === wanted[position] ? sum : sum + (position === fixed ? 1000 : 1)),
        0,
      );
      if (changes < best.changes) best = { row, changes };
    }
    return best.row;
  }

  function show(wanted, fixed) {
    const row = nearest(wanted, fixed);
    const text = (column) => column.texts[column.codes[row]];
    const codes = chosen.map((each) => each[row]);
    selects.forEach((select, position) => (select.selectedIndex = codes[position]));
    section.querySelectorAll("tr[data-column]").forEach(({ cells }, position) => {
      const { value, low, high, measured, tests } = results[position];
      cells[1].textContent = text(value);
      cells[2].replaceChildren(unbroken(`${text(low)} to`), " ", unbroken(text(high)));
      cells[3].replaceChildren(unbroken(text(measured)), " ", unbroken(text(tests)));
    });
    const moved = parameters.flatMap(({ title, texts }, position) =>
      codes[position] === wanted[position] ? [] : [`${title} is now ${texts[codes[position]]}`],
    );
    const notice = section.querySelector(".remarks");
    const absent = moved.length ? `This page does not hold that combination, so ${moved.join(", ")}. ` : "";
    notice.textContent = absent + text(remarks);
    notice.hidden = !notice.textContent;
    const flags = parameters.map((parameter, position) => parameter.flags[codes[position]]);
    section.querySelector(".command").textContent = [command, ...flags].filter(Boolean).join(" ");
  }

  selects.forEach((select, position) =>
    select.addEventListener("change", () => show(selects.map((each) => each.selectedIndex), position)),
  );
  show(start);
})();
