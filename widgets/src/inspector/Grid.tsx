import { useEffect } from "react";
import type { Size } from "../canvas/layout";
import { useEditor } from "../editor";
import { useSize } from "../parts/hooks";
import type { Column, Sample } from "../types";
import { Cell, type Kind } from "./Cell";

const GAP = 8;
const CAPTION = 36;

/** Pictures grow up to this height even if the rest of the batch then needs scrolling. */
const AMPLE_HEIGHT = 260;
const LEAST_IN_SIGHT = { batch: 5, compare: 2, versus: 2 };

interface Props {
  samples: Sample[];
  columns?: Column[];
  kind: Kind;
}

export function Grid({ samples, columns: table = [], kind }: Props) {
  const [ref, size] = useSize<HTMLDivElement>();
  const ratios = samples.flatMap(({ after }) =>
    after && "width" in after ? after.width / after.height : [],
  );
  const ratio = ratios.reduce((sum, each) => sum + each, 0) / ratios.length || 1.6;
  const { columns, height } = tiled(
    samples.length,
    Math.min(LEAST_IN_SIGHT[kind], samples.length),
    Math.min(Math.max(ratio, 0.75), 2) * (kind === "batch" ? 1 : 2.15),
    size,
  );
  useSide(size.width && height * Math.max(ratio, 1));
  const drawn = table.filter((column) => column.drawn);
  return (
    <div ref={ref} className="dl-scroll">
      <div
        className="dl-grid"
        style={{ gridTemplateColumns: `repeat(${columns}, minmax(0, 1fr))` }}
      >
        {samples.map((sample, place) => {
          const draws = drawn
            .filter(({ cells }) => cells[place] !== "-")
            .map(({ name, cells }) => `${name} ${brief(cells[place])}`);
          return <Cell key={sample.index} {...{ sample, draws, kind, height }} />;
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

/** The largest pictures of which enough are in sight. More room never makes them smaller. */
function tiled(count: number, leastInSight: number, ratio: number, area: Size) {
  const heightFor = (inSight: number) =>
    Math.max(
      ...Array.from({ length: inSight }, (_, number) => {
        const across = (area.width + GAP) / (number + 1) - GAP;
        const down = (area.height + GAP) / Math.ceil(inSight / (number + 1)) - GAP - CAPTION;
        return Math.floor(Math.min(across / ratio, down));
      }),
    );
  const height = Math.max(heightFor(count), Math.min(heightFor(leastInSight), AMPLE_HEIGHT), 1);
  const columns = Math.floor((area.width + GAP) / (height * ratio + GAP));
  return { columns: Math.min(Math.max(columns, 1), count), height };
}

/** Two decimals are enough for a caption. The table has the rest. */
const brief = (text = "") =>
  text.replace(/\d+\.\d{3,}(?![e\d])/g, (number) => (+number).toFixed(2));
