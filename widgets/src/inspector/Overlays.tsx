/** Annotations as vectors over a picture, so that they are crisp at any zoom. */

import { useEditorState } from "../editor";
import type { PictureScene, SceneObject } from "../types";

/** More class names than this on one picture hide it. */
const MOST_NAMES = 24;

export interface Marks {
  /** A thumbnail, which has room for boxes only. */
  small?: boolean;
  lost?: number[];
  lit?: number | null;
  onLight?(id: number | null): void;
}

export function Overlays({ scene, small, lost, lit, onLight }: { scene: PictureScene } & Marks) {
  const on = useEditorState((state) => state.overlays);
  const { width, height } = scene;
  // Small objects come last, where the mouse can reach them.
  const objects = scene.objects
    .map((object, row) => ({ ...object, row, area: areaOf(object) }))
    .sort((a, b) => b.area - a.area);
  const flags = ({ id }: SceneObject) => ({
    "data-object": id,
    "data-lit": id !== null && id === lit,
    "data-lost": id !== null && !!lost?.includes(id),
  });
  const named = on.names && on.boxes && !small;

  return (
    <>
      <svg viewBox={`0 0 ${width} ${height}`} preserveAspectRatio="none" aria-hidden="true">
        {objects.map((object) => {
          const { box, quad, points, row, id } = object;
          return (
            <g
              key={row}
              color={object.colour}
              onPointerEnter={() => onLight?.(id)}
              onPointerLeave={() => onLight?.(null)}
              {...flags(object)}
            >
              {on.quads && quad && !(small && box) && <polygon points={quad.join(" ")} />}
              {on.boxes && box && (
                <rect x={box[0]} y={box[1]} width={box[2] - box[0]} height={box[3] - box[1]} />
              )}
              {on.keypoints && points && !small && <Skeleton points={points} />}
            </g>
          );
        })}
      </svg>
      {objects.map((object) => {
        const { box, name, row, colour, id } = object;
        const shown = named && (objects.length <= MOST_NAMES || id === lit);
        if (!shown || !box || !name) return null;
        const place = {
          left: `${(100 * box[0]) / width}%`,
          top: `max(${(100 * box[1]) / height}%, 11px)`,
          width: `${(100 * (box[2] - box[0])) / width}%`,
        };
        return (
          <div key={row} className="dl-tag" style={place} {...flags(object)}>
            <span style={{ background: colour }}>{name}</span>
          </div>
        );
      })}
    </>
  );
}

const areaOf = ({ box }: SceneObject) => (box ? (box[2] - box[0]) * (box[3] - box[1]) : 0);

function Skeleton({ points }: { points: NonNullable<SceneObject["points"]> }) {
  const skeleton = useEditorState((state) => state.batch?.skeleton) ?? [];
  const at = (number: number) => (points[number]?.[2] ? points[number].slice(0, 2).join(" ") : "");
  const bones = skeleton.map(([a, b]) => (at(a) && at(b) ? `M${at(a)}L${at(b)}` : ""));
  // A stroke of no length with round caps is a dot whose size does not scale.
  const dots = points.map((_, number) => at(number) && `M${at(number)}h0`).join("");
  return (
    <>
      <path className="dl-bones" d={bones.join("")} />
      <path className="dl-joint-rims" d={dots} />
      <path className="dl-joints" d={dots} />
    </>
  );
}
