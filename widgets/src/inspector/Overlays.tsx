/** Annotations as vectors over a picture, so that they are crisp at any zoom. */

import { type Box, overlap } from "../canvas/boxes";
import { useEditorState } from "../editor";
import { useSize } from "../parts/hooks";
import type { PictureScene, SceneObject } from "../types";

/** The size of a class name's tag, in pixels. A box that is narrower than `LEAST_BOX` gets none. */
const [TAG_HEIGHT, LETTER_WIDTH, TAG_PADDING, LEAST_BOX] = [12, 6, 6, 24];
const MOST_LETTERS = 32;

export type Ids = (number | null)[];

export interface Marks {
  /** A thumbnail, which has room for boxes only. */
  small?: boolean;
  lost?: Ids;
  lit?: Ids;
  onLight?(ids: Ids): void;
}

export function Overlays({ scene, small, lost, lit, onLight }: { scene: PictureScene } & Marks) {
  const on = useEditorState((state) => state.overlays);
  const { width, height } = scene;
  const [ref, size] = useSize<SVGSVGElement>();
  // Small objects come last, where the mouse can reach them.
  const objects = scene.objects
    .map((object, row) => ({ ...object, row, area: areaOf(object) }))
    .sort((a, b) => b.area - a.area);
  const flags = ({ id }: SceneObject) => ({
    "data-object": id,
    "data-lit": isAmong(id, lit),
    "data-lost": isAmong(id, lost),
  });
  const drawn = objects.filter(({ box }) => (box ? on.boxes : on.quads));
  const named = on.names && !small;

  return (
    <>
      <svg
        ref={small ? undefined : ref}
        viewBox={`0 0 ${width} ${height}`}
        preserveAspectRatio="none"
        aria-hidden="true"
      >
        {objects.map((object) => {
          const { box, quad, points, row, id } = object;
          return (
            <g
              key={row}
              color={object.colour}
              onPointerEnter={() => onLight?.([id])}
              onPointerLeave={() => onLight?.([])}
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
      {named &&
        tagged(drawn, size.width / width, size.width, lit).map(({ object, tag }) => (
          <span
            key={object.row}
            className="dl-tag"
            style={{ left: tag.left, top: tag.top, background: object.colour }}
            {...flags(object)}
          >
            {shortened(object.name)}
          </span>
        ))}
    </>
  );
}

/** The tags that fit, in order. One that would lie on another shows only under the mouse. */
function tagged<Item extends SceneObject>(objects: Item[], scale: number, room: number, lit?: Ids) {
  const shown: { object: Item; tag: Box }[] = [];
  for (const object of scale ? objects : []) {
    const [box, name] = [boundsOf(object), shortened(object.name)];
    if (!box || !name) continue;
    const length = name.length * LETTER_WIDTH + TAG_PADDING;
    const left = Math.max(Math.min(box[0] * scale, room - length), 0);
    const top = Math.max(box[1] * scale - TAG_HEIGHT, 0);
    const tag = { left, top, right: left + length, bottom: top + TAG_HEIGHT };
    const fits =
      (box[2] - box[0]) * scale >= LEAST_BOX && !shown.some((each) => overlap(each.tag, tag));
    if (fits || isAmong(object.id, lit)) shown.push({ object, tag });
  }
  return shown;
}

const isAmong = (id: number | null, ids: Ids = []) => id !== null && ids.includes(id);

const shortened = (name: string) =>
  name.length > MOST_LETTERS ? `${name.slice(0, MOST_LETTERS)}…` : name;

function boundsOf({ box, quad }: SceneObject): SceneObject["box"] {
  if (box || !quad) return box;
  const [xs, ys] = [quad.map(([x]) => x), quad.map(([, y]) => y)];
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

function areaOf(object: SceneObject) {
  const [left, top, right, bottom] = boundsOf(object) ?? [0, 0, 0, 0];
  return (right - left) * (bottom - top);
}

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
