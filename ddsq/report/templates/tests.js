// The list of every test. A column's texts are in ascending order, so its codes sort it; -1 is no value.
(() => {
  const ROWS_AT_A_TIME = 25;
  const section = document.getElementById("tests");
  const columns = JSON.parse(document.getElementById("columns").textContent);
  const [search, more, body] = ["input", ".more", "tbody"].map((selector) => section.querySelector(selector));
  const headers = [...section.querySelectorAll("th")];
  const rows = columns[0].codes.map((_, row) => row);
  const bare = (text) => text.toLowerCase().replace(/[\s,]/g, "");
  let limit = ROWS_AT_A_TIME;

  // A term is a piece of any cell, or "name=value" for the whole of one column's cell.
  function matcher(term) {
    const [name, value] = term.split("=");
    const named = columns.filter((column) => value !== undefined && [column.name, column.title].map(bare).includes(name));
    const fits = named.length ? (text) => bare(text) === value : (text) => bare(text).includes(term);
    const hits = (named.length ? named : columns).map((column) => [column.codes, column.texts.map(fits)]);
    return (row) => hits.some(([codes, fitting]) => fitting[codes[row]]);
  }

  // The query as a whole, as in "32 KB"; or if no test has that, each of its words.
  function found() {
    const whole = rows.filter(matcher(bare(search.value)));
    if (whole.length) return whole;
    const matchers = search.value.split(/\s+/).map(bare).map(matcher);
    return rows.filter((row) => matchers.every((matches) => matches(row)));
  }

  function show() {
    const matching = found();
    body.replaceChildren();
    for (const row of matching.slice(0, limit)) {
      const line = body.insertRow();
      for (const { texts, codes, style } of columns) {
        Object.assign(line.insertCell(), { textContent: texts[codes[row]] ?? "-", className: style });
      }
    }
    const [count, all] = [matching.length, rows.length].map((number) => number.toLocaleString("en"));
    section.querySelector("output").textContent = `${count} of ${all}`;
    more.hidden = matching.length <= limit;
  }

  headers.forEach((header, position) =>
    header.addEventListener("click", () => {
      const { codes } = columns[position];
      const direction = header.ariaSort === "ascending" ? -1 : 1;
      headers.forEach((each) => (each.ariaSort = null));
      header.ariaSort = direction > 0 ? "ascending" : "descending";
      rows.sort((a, b) => (codes[a] < 0) - (codes[b] < 0) || direction * (codes[a] - codes[b]));
      show();
    }),
  );
  search.addEventListener("input", show);
  more.addEventListener("click", () => {
    limit *= 4;
    show();
  });
  show();
})();
