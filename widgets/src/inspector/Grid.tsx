import { ArrowRight, Pin, ZoomIn } from "lucide-react";
import { useEffect, useState } from "react";
import { useEditor, useEditorState } from "../editor";
import { useSize } from "../parts/hooks";
import { IconButton } from "../parts/IconButton";
import type { Batch, Sample } from "../types";
import { Partners } from "./Partners";
import { SceneView } from "./SceneView";

const GAP = 8;
const CAPTION = 36;

export function Grid({ batch, compare }: { batch: Batch; compare: boolean }) {
  const [ref, size] = useSize<HTMLDivElement>();
  const ratios = batch.samples.flatMap(({ after }) =>
    after && "width" in after ? after.width / after.height : [],
  );
  const ratio = ratios.reduce((sum, each) => sum + each, 0) / ratios.length || 1.6;
  const { columns, height } = tiled(
    batch.samples.length,
    Math.min(Math.max(ratio, 0.75), 2) * (compare ? 2.3 : 1),
    size,
    compare ? 140 : 100,
  );
  useSide(size.width && height * Math.max(ratio, 1));
  const drawn = batch.columns.filter((column) => column.drawn || column.name === "branch");
  return (
    <div ref={ref} className="dl-scroll">
      <div
        className="dl-grid"
        style={{ gridTemplateColumns: `repeat(${columns}, minmax(0, 1fr))` }}
      >
        {batch.samples.map((sample, place) => {
          const draws = drawn
            .filter(({ cells }) => cells[place] !== "-")
            .map(({ name, cells }) => `${name} ${brief(cells[place])}`);
          return <Cell key={sample.index} {...{ sample, draws, compare, height }} />;
        })}
      </div>
    </div>
  );
}

/** Tells Python how large the pictures are shown, in steps, so that it sends no more pixels. */
function useSide(shown: number) {
  const editor = useEditor();
  const side = shown && 2 ** Math.ceil(Math.log2(Math.max(shown * devicePixelRatio * 0.8, 256)));
  useEffect(() => {
    if (side) editor.run("resize", { side });
  }, [editor, side]);
}

/** The number of columns that makes the pictures largest. Below `least`, the grid scrolls. */
function tiled(
  count: number,
  ratio: number,
  area: { width: number; height: number },
  least: number,
) {
  const across = (columns: number) => ((area.width + GAP) / columns - GAP) / ratio;
  const options = Array.from({ length: count }, (_, number) => {
    const columns = number + 1;
    const down = (area.height + GAP) / Math.ceil(count / columns) - GAP - CAPTION;
    return { columns, height: Math.floor(Math.min(across(columns), down)) };
  });
  const best = options.reduce((a, b) => (b.height > a.height ? b : a));
  const columns = Math.max(Math.floor(area.width / (least * ratio + GAP)), 1);
  return best.height >= least ? best : { columns, height: Math.max(across(columns), 1) };
}

/** Two decimals are enough for a caption. The table has the rest. */
const brief = (text = "") =>
  text.replace(/\d+\.\d{3,}(?![e\d])/g, (number) => (+number).toFixed(2));

interface CellProps {
  sample: Sample;
  draws: string[];
  compare: boolean;
  height: number;
}

function Cell({ sample, draws, compare, height }: CellProps) {
  const editor = useEditor();
  const { index, file, caption, before, partners, after, lost } = sample;
  const sampling = useEditorState((state) => state.view?.sampling);
  const [lit, onLight] = useState<number | null>(null);
  const pins = sampling?.pinned ?? [];
  const pinned = pins.includes(index);
  const zoom = () => after && "image" in after && editor.set({ dialog: { kind: "zoom", index } });
  const note = [caption, ...draws].filter(Boolean).join(" · ");

  return (
    <figure className="dl-cell" data-index={index} data-focus={sampling?.focus === index}>
      <button
        type="button"
        className="dl-pair"
        aria-label={`Follow sample ${index}`}
        style={{ height }}
        onClick={() => sampling?.focus === index || editor.sample({ focus: index })}
        onDoubleClick={zoom}
      >
        {compare && before && (
          <>
            <div className="dl-before" data-count={1 + partners.length}>
              <SceneView scene={before} lost={lost.map((each) => each.id)} {...{ lit, onLight }} />
              <Partners partners={partners} />
            </div>
            <ArrowRight />
          </>
        )}
        <SceneView scene={after} {...{ lit, onLight }} />
      </button>
      <div className="dl-cell-tools">
        {after && "image" in after && <IconButton label="Zoom" icon={ZoomIn} onClick={zoom} />}
        <IconButton
          label="Pin"
          icon={Pin}
          aria-pressed={pinned}
          onClick={() =>
            editor.sample({ pinned: pinned ? pins.filter((i) => i !== index) : [...pins, index] })
          }
        />
      </div>
      <figcaption>
        <div className="dl-row">
          <b>{index}</b>
          <span className="dl-clip" title={file}>
            {file}
          </span>
          {!compare && lost.length > 0 && <span className="dl-lost">{lost.length} lost</span>}
        </div>
        <div className="dl-clip dl-muted" title={note}>
          {note}
        </div>
        {compare &&
          lost.map(({ id, name, reason }) => (
            <span
              key={id}
              className="dl-lost"
              onPointerEnter={() => onLight(id)}
              onPointerLeave={() => onLight(null)}
            >
              {name || "object"} {reason}
            </span>
          ))}
      </figcaption>
    </figure>
  );
}
