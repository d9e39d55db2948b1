/** Where the frames of branches and open groups lie. */

import type { State } from "../state";
import type { Branch } from "../types";
import { type Box, boxOf, overlap, union } from "./boxes";

const MARGIN = 7;
const HEADING = 24;

export type Frame = { box: Box; nodes: string[] } & ({ group: string } | Branch);

/** Inner frames come first. One that would take in other cards is drawn in several parts. */
export function framesOf({ graph, nodes }: Pick<State, "graph" | "nodes">): Frame[] {
  const boxes = new Map(nodes.map((node) => [node.id, boxOf(node)]));
  const around = (names: string[]) => names.flatMap((name) => boxes.get(name) ?? []);
  const owners = [...(graph?.branches ?? []), ...(graph?.frames ?? []).toReversed()];
  const frames: Frame[] = [];
  for (const owner of owners.sort((a, b) => a.nodes.length - b.nodes.length)) {
    const others = around([...boxes.keys()].filter((name) => !owner.nodes.includes(name)));
    const parts: string[][] = [];
    for (const name of owner.nodes) {
      const fits = (part: string[]) => {
        const grown = union(around([...part, name]));
        return !others.some((box) => overlap(box, grown));
      };
      parts.find(fits)?.push(name) ?? parts.push([name]);
    }
    for (const part of parts) {
      const inner = frames.filter((frame) => frame.nodes.every((name) => part.includes(name)));
      const { left, top, right, bottom } = union([...around(part), ...inner.map((x) => x.box)]);
      const box = {
        left: left - MARGIN,
        top: top - HEADING,
        right: right + MARGIN,
        bottom: bottom + MARGIN,
      };
      frames.push({ ...owner, nodes: part, box });
    }
  }
  return frames;
}
