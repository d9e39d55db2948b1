import { Search } from "lucide-react";
import { Fragment, type KeyboardEvent, useEffect, useRef, useState } from "react";
import { useEditor } from "../editor";
import { useAnswer, useDismiss } from "../parts/hooks";
import type { Slot } from "../state";
import type { PaletteEntry, Schema } from "../types";
import { DRAGGED_OPERATOR } from "./gestures";
import { matching } from "./search";

export function Palette({ slot }: { slot: Slot }) {
  const editor = useEditor();
  const ref = useDismiss<HTMLDivElement>();
  const search = useRef<HTMLInputElement>(null);
  const { result: entries = [] } = useAnswer<PaletteEntry[]>("palette", {});
  const [query, setQuery] = useState("");
  const [cursor, setCursor] = useState(0);
  const [dragging, setDragging] = useState(false);
  useEffect(() => search.current?.focus({ preventScroll: true }), []);

  const fits = ({ takes, gives }: PaletteEntry) =>
    (!slot.takes || takes.includes(slot.takes)) && (!slot.gives || gives.includes(slot.gives));
  // From a dropped wire only what fits is offered. Otherwise the rest can still be added loose.
  const strict = !slot.after && !slot.source !== !slot.target;
  const found = matching(strict ? entries.filter(fits) : entries, query);
  const current = found[cursor];
  const add = (entry: PaletteEntry) =>
    editor.add(entry.op, fits(entry) ? slot : { place: editor.placing.freePlace() });

  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter" && current) add(current);
    if (!step) return;
    event.preventDefault();
    const next = Math.min(Math.max(cursor + step, 0), found.length - 1);
    setCursor(next);
    ref.current?.querySelectorAll("[role=option]")[next]?.scrollIntoView({ block: "nearest" });
  };

  const wanted = (slot.near ?? 0) - editor.root.getBoundingClientRect().left + 12;
  const left = `clamp(8px, ${wanted}px, 100% - 580px)`;
  return (
    <div ref={ref} className="dl-palette" data-dragging={dragging} style={{ left }}>
      <div className="dl-palette-list">
        <label className="dl-search">
          <Search />
          <input
            ref={search}
            placeholder="Search nodes"
            value={query}
            onKeyDown={onKeyDown}
            onChange={(event) => {
              setQuery(event.target.value);
              setCursor(0);
            }}
          />
        </label>
        <div role="listbox" aria-label="Nodes">
          {found.map((entry, number) => (
            <Fragment key={entry.op}>
              {!query && entry.group !== found[number - 1]?.group && <h4>{entry.group}</h4>}
              <button
                type="button"
                role="option"
                aria-label={entry.op}
                aria-selected={entry === current}
                data-family={entry.family}
                draggable
                onMouseMove={() => setCursor(number)}
                onClick={() => add(entry)}
                onDragStart={(event) => {
                  event.dataTransfer.setData(DRAGGED_OPERATOR, entry.op);
                  setTimeout(() => setDragging(true)); // at once, Chromium would end the drag
                }}
                onDragEnd={() => setDragging(false)}
              >
                <span className="dl-clip">{entry.op}</span>
                <small>{entry.gpuOnly ? "GPU only" : query && entry.group}</small>
              </button>
            </Fragment>
          ))}
          {entries.length > 0 && !found.length && <h4>Nothing that fits matches</h4>}
        </div>
        <footer className="dl-clip">{destination(current && fits(current) ? slot : null)}</footer>
      </div>
      {current && <Docs entry={current} />}
    </div>
  );
}

function destination(slot: Slot | null): string {
  const [from, to] = [slot?.source?.[0], slot?.target?.[0]];
  if (from && to) return `Goes between ${from} and ${to}`;
  if (slot?.after) return `Goes after ${from}`;
  return from ? `Is fed by ${from}` : to ? `Feeds ${to}` : "Click to add, or drag onto a wire";
}

function Docs({ entry }: { entry: PaletteEntry }) {
  const { result } = useAnswer<Schema>("schema", { op: entry.op });
  const schema = result?.op === entry.op ? result : null;
  return (
    <div className="dl-docs">
      <strong>{entry.op}</strong>
      <p>{schema?.doc ?? entry.summary}</p>
      {entry.aliases.length > 0 && <p className="dl-muted">Also: {entry.aliases.join(", ")}</p>}
      {schema?.params.map((param) => (
        <p key={param.name}>
          <code>{param.name}</code> {param.perSample && <small>per sample</small>}
          <span className="dl-muted">{param.doc.split("\n\n")[0]}</span>
        </p>
      ))}
    </div>
  );
}
