const names = new Intl.Collator(undefined, { numeric: true });

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const table = heading.closest("table");
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");

    const numeric = heading.classList.contains("number");
    const keyed = Array.from(table.tBodies[0].rows, (row) => {
      const cell = row.cells[heading.cellIndex];
      const key = numeric ? Number(cell.dataset.value.replace("inf", "Infinity")) : cell.textContent;
      return { row, key };
    });
    // Missing numbers go last in both directions.
    keyed.sort(({ key: a }, { key: b }) =>
      numeric ? isNaN(a) - isNaN(b) || sign * ((a > b) - (a < b)) : sign * names.compare(a, b),
    );
    // Emptied first: taking rows out one by one is slow in a long table.
    table.tBodies[0].replaceChildren();
    for (const { row } of keyed) table.tBodies[0].append(row);
  });
}
