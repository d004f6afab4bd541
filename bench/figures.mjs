export const quantile = (values, share) => Float64Array.from(values).sort()[Math.floor(values.length * share)];

export const median = (values) => quantile(values, 0.5);

/** Prints a Markdown table's head, and returns the way to print its rows. */
export function table(...headings) {
  const shown = (cell) =>
    typeof cell === "number" ? cell.toLocaleString("en", { maximumSignificantDigits: 3 }) : cell;
  const row = (...cells) => console.log(`| ${cells.map(shown).join(" | ")} |`);
  console.log();
  row(...headings);
  row(...headings.map(() => "---"));
  return row;
}
