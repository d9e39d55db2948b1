import { ArrowRight, Pin, ZoomIn } from "lucide-react";
import { type MouseEvent, useState } from "react";
import { useEditor, useEditorState } from "../editor";
import { IconButton } from "../parts/IconButton";
import type { Sample, Zoomed } from "../types";
import { Counts, Losses, lostIds } from "./Account";
import type { Ids } from "./Overlays";
import { Partners } from "./Partners";
import { SceneView } from "./SceneView";

/** One picture for each sample, a node's input and output, or the outputs of A and B. */
export type Kind = "batch" | "compare" | "versus";

interface Props {
  sample: Sample;
  draws: string[];
  kind: Kind;
  height: number;
}

export function Cell({ sample, draws, kind, height }: Props) {
  const editor = useEditor();
  const { index, file, before, partners, after, account } = sample;
  const sampling = useEditorState((state) => state.view?.sampling);
  const [lit, onLight] = useState<Ids>([]);
  const pins = sampling?.pinned ?? [];
  const pinned = pins.includes(index);
  const lost = lostIds(account);
  const marks = { lit, onLight, lost: kind === "compare" ? lost : [] };
  const zoom = (event: MouseEvent) => {
    const zoomed = { ...pictureAt(event), index, frame: editor.get().frame };
    const scene = zoomed.before ? before : after;
    if (scene && "image" in scene) editor.set({ dialog: { kind: "zoom", ...zoomed } });
  };
  const across = Math.ceil(Math.sqrt(1 + partners.length));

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
        {kind !== "batch" && before && (
          <div className="dl-before" style={{ gridTemplateColumns: `repeat(${across}, 1fr)` }}>
            <SceneView scene={before} {...marks} />
            <Partners partners={partners} {...marks} />
          </div>
        )}
        {kind === "compare" && before && <ArrowRight />}
        {kind === "versus" && !before && <div className="dl-frame dl-skipped">not in A's data</div>}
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
          {kind === "batch" && lost.length > 0 && (
            <span className="dl-lost">{lost.length} lost</span>
          )}
        </div>
        {kind === "versus" ? (
          <div className="dl-sides">
            <Side name="A" {...sample.baseline} />
            <Side name="B" {...sample} />
          </div>
        ) : (
          <>
            <Caption text={sample.caption} />
            <div className="dl-clip dl-muted" title={draws.join("\n")}>
              {draws.join(" · ")}
            </div>
          </>
        )}
        {kind === "compare" && before && account && (
          <>
            <Counts account={account} />
            <Losses account={account} onLight={onLight} />
          </>
        )}
      </figcaption>
    </figure>
  );
}

/** Which of a cell's pictures an event is on. */
function pictureAt(event: MouseEvent): Pick<Zoomed, "before" | "partner"> {
  const target = event.target as Element;
  const place = target.closest<HTMLElement>(".dl-partner")?.dataset.place;
  return { before: !!target.closest(".dl-before"), partner: place ? Number(place) : undefined };
}

function Caption({ text }: { text?: string }) {
  return (
    <div className="dl-caption" title={text}>
      {text}
    </div>
  );
}

function Side({ name, caption, account }: { name: string } & Partial<Sample>) {
  const lost = lostIds(account).length;
  return (
    <div data-side={name}>
      <div className="dl-counts">
        <strong>{name}</strong> {account && <span>{account.left} kept</span>}{" "}
        {lost > 0 && <b>{lost} lost</b>}
      </div>
      <Caption text={caption} />
      <Losses account={account} />
    </div>
  );
}
