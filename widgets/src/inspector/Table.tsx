import { useState } from "react";
import type { Batch, Column } from "../types";

const collator = new Intl.Collator(undefined, { numeric: true });

function compare(a = "", b = ""): number {
  const difference = Number(a) - Number(b);
  if (a === "-" || b === "-") return Number(a === "-") - Number(b === "-");
  return Number.isNaN(difference) ? collator.compare(a, b) : difference;
}

export function Table({ batch }: { batch: Batch }) {
  const [order, setOrder] = useState({ by: "", sign: 1 });
  const { samples } = batch;
  const own = (name: string, cells: string[]): Column => ({ name, role: "", drawn: false, cells });
  const columns = [
    own(
      "index",
      samples.map((sample) => String(sample.index)),
    ),
    own(
      "file",
      samples.map((sample) => sample.file),
    ),
    ...batch.columns,
  ];
  const idOf = (column: Column) => `${column.role} ${column.name}`;
  const keys = columns.find((column) => idOf(column) === order.by)?.cells ?? [];
  const places = [...samples.keys()].sort((a, b) => order.sign * compare(keys[a], keys[b]));

  return (
    <div className="dl-scroll dl-table">
      <table>
        <thead>
          <tr>
            {columns.map((column) => {
              const by = idOf(column);
              const sorted = order.sign > 0 ? "ascending" : "descending";
              return (
                <th key={by} aria-sort={by === order.by ? sorted : undefined}>
                  <button
                    type="button"
                    onClick={() => setOrder({ by, sign: by === order.by ? -order.sign : 1 })}
                  >
                    <small>{column.role}</small>
                    <span>{column.name}</span>
                  </button>
                </th>
              );
            })}
          </tr>
        </thead>
        <tbody>
          {places.map((place) => (
            <tr key={place}>
              {columns.map((column) => (
                <td
                  key={idOf(column)}
                  data-column={idOf(column).trim()}
                  data-drawn={column.drawn}
                  title={column.cells[place]}
                >
                  {column.cells[place]}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
