/** Which wire the mouse means. Their hit areas overlap wherever two go to one card. */

import type { FlowEdge } from "../state";

/** Wires that are about this close to each other, in pixels, cannot be told apart. */
const TIE = 1.5;
const STEP = 3;

/** Of wires that lie on each other, the one to the upper port. */
export function nearestWire(x: number, y: number, edges: FlowEdge[]): FlowEdge | undefined {
  const hits = document.elementsFromPoint(x, y).flatMap((element) => {
    const drawn = element.closest(".react-flow__edge");
    const edge = edges.find(({ id }) => id === drawn?.getAttribute("data-id"));
    const path = drawn?.querySelector("path");
    if (!edge || !path) return [];
    const [length, toScreen] = [path.getTotalLength(), path.getScreenCTM() ?? undefined];
    const at = (along: number) => path.getPointAtLength(along).matrixTransform(toScreen);
    const points = Array.from({ length: length / STEP + 1 }, (_, step) => at(step * STEP));
    const distance = Math.min(...points.map((point) => Math.hypot(point.x - x, point.y - y)));
    return { edge, distance, end: at(length).y };
  });
  const least = Math.min(...hits.map((hit) => hit.distance));
  return hits.filter((hit) => hit.distance <= least + TIE).sort((a, b) => a.end - b.end)[0]?.edge;
}
