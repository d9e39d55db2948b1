/** Paths for wires that keep clear of the cards. */

import type { Place } from "../types";
import { type Box, boxAround, overlap } from "./boxes";

const CURVE_POINTS = 24;
const CORNER = 8;
/** Within this distance of its end, a wire may touch a card. */
const PORT_REACH = 8;

export interface Route {
  path: string;
  /** No clear way was found, so the wire has to be drawn over the cards. */
  crosses: boolean;
}

/**
 * A curve, if one is clear. Otherwise the wire leaves its port by `aside`, and takes the shortest
 * clear lane that lies `aside` below a card or `above` over one.
 */
export function route(from: Place, to: Place, cards: Box[], aside: number, above: number): Route {
  const [[x0, y0], [x1, y1]] = [from, to];
  const blocks = (points: Place[]) =>
    points.slice(1).some((end, number) => {
      const stretch = boxAround(points[number] ?? end, end);
      return cards.some((card) => overlap(stretch, card, 1));
    });

  const middle = (x0 + x1) / 2;
  const curve = Array.from({ length: CURVE_POINTS + 1 }, (_, step): Place => {
    const t = step / CURVE_POINTS;
    const x = x0 * (1 - t) ** 3 + 3 * middle * t * (1 - t) + x1 * t ** 3;
    return [x, y0 + (y1 - y0) * t * t * (3 - 2 * t)];
  }).filter(([x]) => x > x0 + PORT_REACH && x < x1 - PORT_REACH);
  if (x1 > x0 && !blocks(curve)) {
    return { path: `M${from} C${middle},${y0} ${middle},${y1} ${to}`, crosses: false };
  }

  const [out, back] = [x0 + aside, x1 - aside];
  const lanes = new Set([
    y0,
    y1,
    ...cards.flatMap(({ top, bottom }) => [top - above, bottom + aside]),
  ]);
  const detour = (y: number) => Math.abs(y - y0) + Math.abs(y - y1);
  const ways = [...lanes]
    .sort((a, b) => detour(a) - detour(b))
    .map((y): Place[] => [
      [out, y0],
      [out, y],
      [back, y],
      [back, y1],
    ]);
  const clear = ways.find((way) => !blocks(way));
  return { path: rounded([from, ...(clear ?? ways[0] ?? []), to]), crosses: !clear };
}

function rounded(points: Place[]): string {
  const toward = ([x, y]: Place, [toX, toY]: Place) => {
    const share = Math.min(CORNER / Math.hypot(toX - x, toY - y), 0.5);
    return [x + (toX - x) * share, y + (toY - y) * share];
  };
  const corners = points.slice(1).map((at, number) => {
    const [before = at, after = at] = [points[number], points[number + 2]];
    return `L${toward(at, before)} Q${at} ${toward(at, after)}`;
  });
  return `M${points[0]} ${corners.join(" ")}`;
}
