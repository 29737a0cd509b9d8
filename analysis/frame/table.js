function (container, { totalRows, columns }) {
  const PAGE_SIZE = totalRows > 40 ? 25 : 40;
  const body = container.querySelector("tbody");
  const headers = [...container.querySelectorAll("thead th")];
  const allRows = columns[0].texts.map((_, row) => row);
  // Sorting or filtering a prefix of the rows would give a wrong answer.
  const isComplete = allRows.length === totalRows;
  const collator = new Intl.Collator("en", { numeric: true });
  const COMPARISONS = {
    "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b,
    "=": (a, b) => a === b, "==": (a, b) => a === b, "!=": (a, b) => a !== b,
  };
  let page = 0, sortIndex = -1, sortSign = 0;

  function addElement(parent, tag, style, properties) {
    const element = Object.assign(document.createElement(tag), properties);
    element.style.cssText = style;
    return parent.appendChild(element);
  }

  const CONTROL = "font:inherit;color:inherit;background:none;border:1px solid #8888;border-radius:3px;padding:2px 8px;";
  container.querySelector(".decodelab-controls")?.remove();
  const controls = addElement(container, "div", "display:flex;flex-wrap:wrap;gap:6px;align-items:center;font-size:12px;margin-bottom:4px", { className: "decodelab-controls" });
  const filter = addElement(controls, "input", CONTROL + "width:20em", { type: "search", ariaLabel: "Filter rows", placeholder: "Filter: text, or column > 20", hidden: !isComplete });
  const previous = addElement(controls, "button", CONTROL, { textContent: "‹", ariaLabel: "Previous page", onclick: () => render(page - 1) });
  const next = addElement(controls, "button", CONTROL, { textContent: "›", ariaLabel: "Next page", onclick: () => render(page + 1) });
  const status = addElement(controls, "span", "opacity:.8", { role: "status" });
  container.prepend(controls);
  if (totalRows <= 10) controls.style.display = "none";
  filter.oninput = () => render(0);
  controls.onkeydown = (event) => event.stopPropagation(); // letters are notebook shortcuts

  // A term is text that some cell contains, or a comparison with a column or a unique prefix of its name.
  function parseTerm(term) {
    const [, name, operator, operand] = term.match(/^([^<>=!]+)(<=|>=|==|!=|<|>|=)(.*)$/) ?? [];
    if (!name) return (row) => columns.some((column) => column.texts[row].toLowerCase().includes(term));
    const exact = columns.filter((column) => column.name.toLowerCase() === name);
    const matches = exact.length ? exact : columns.filter((column) => column.name.toLowerCase().startsWith(name));
    if (matches.length === 0) throw new Error(`No column ${name}`);
    if (matches.length > 1) throw new Error(`${name} could be ${matches.map((column) => column.name).join(" or ")}`);
    const [column] = matches, compare = COMPARISONS[operator];
    if (operand === "") return () => true;
    if (column.numbers.length && !isNaN(operand)) return (row) => compare(column.numbers[row] ?? NaN, Number(operand));
    return (row) => compare(column.texts[row] ? collator.compare(column.texts[row].toLowerCase(), operand) : NaN, 0);
  }

  // Numbers come before status markers, and missing values last, in both directions.
  function compareRows(a, b) {
    const { texts, numbers } = columns[sortIndex];
    const classOf = (row) => (numbers[row] != null ? 0 : texts[row] ? 1 : 2);
    const order = classOf(a) === 0 ? numbers[a] - numbers[b] : collator.compare(texts[a], texts[b]);
    return classOf(a) - classOf(b) || sortSign * order || 0;
  }

  function render(requestedPage) {
    let rows = [], problem = "";
    try {
      const terms = filter.value.toLowerCase().replace(/\s+([<>=!]+)(\s+|$|(?=[-\d.]))/g, "$1").replace(/([<>=]) +/g, "$1").split(/\s+/).filter(Boolean);
      const predicates = terms.map(parseTerm);
      rows = allRows.filter((row) => predicates.every((predicate) => predicate(row)));
    } catch (error) {
      problem = error.message;
    }
    if (sortSign) rows.sort(compareRows);
    page = requestedPage;
    const start = page * PAGE_SIZE, end = Math.min(start + PAGE_SIZE, rows.length);
    body.replaceChildren();
    for (const row of rows.slice(start, end)) {
      const line = body.insertRow();
      for (const column of columns) addElement(line, "td", column.style, { textContent: column.texts[row] });
    }
    previous.disabled = page === 0;
    next.disabled = end === rows.length;
    for (const button of [previous, next]) {
      button.hidden = totalRows <= PAGE_SIZE;
      button.style.opacity = button.disabled ? 0.35 : 1;
    }
    let summary = `${rows.length ? start + 1 : 0}–${end} of ${rows.length} rows`;
    if (!isComplete) summary += `, the first of ${totalRows}; use Sort and Query to reach the others`;
    else if (rows.length < totalRows) summary += `, filtered from ${totalRows}`;
    status.textContent = problem || summary;
  }

  // A click sorts ascending, then descending, then restores the frame's order.
  function sortBy(index) {
    sortSign = index === sortIndex ? { 1: -1, "-1": 0, 0: 1 }[sortSign] : 1;
    sortIndex = index;
    headers.forEach((header, i) => {
      const sign = i === index ? sortSign : 0;
      header.ariaSort = ["descending", "none", "ascending"][sign + 1];
      header.firstChild.textContent = columns[i].name + [" ▼", "", " ▲"][sign + 1];
    });
    render(0);
  }

  for (const [index, header] of isComplete ? headers.entries() : []) {
    Object.assign(header, { tabIndex: 0, title: "Sort", onclick: () => sortBy(index) });
    header.onkeydown = (event) => event.key === "Enter" && sortBy(index);
    header.style.cursor = "pointer";
  }
  render(0);
}
