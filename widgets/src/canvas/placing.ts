/** Decides where cards go, and tells Python. */

import type { Editor } from "../editor";
import { TALL_SHARE } from "../state";
import type { Place } from "../types";
import { boxAround, boxOf, overlap, PITCH, union, WIDTH } from "./boxes";
import { framesOf } from "./frames";
import { arranged, separated, UNWRAPPED_ZOOM } from "./layout";

/** For an editor that is not on the page yet. */
const USUAL_SIZE = { width: 1100, height: 620 };

export class Placing {
  /** Whether the user has panned or zoomed since the last layout. */
  steered = false;

  constructor(private readonly editor: Editor) {}

  /** With "settle", the places belong to the last edit, and are no step to undo. */
  arrange(command: "move" | "settle" = "move") {
    const state = this.editor.get();
    const { clientWidth, clientHeight } = this.editor.root;
    const room = {
      width: clientWidth || USUAL_SIZE.width,
      height: (clientHeight || USUAL_SIZE.height) * (state.share ?? TALL_SHARE),
    };
    const isWholly = command === "move" || state.nodes.every(({ data }) => !data.node.place);
    this.apply(arranged(state.nodes, state.edges, room), command);
    if (!isWholly) return; // An edit leaves the view where it is.
    this.steered = false;
    this.editor.refit();
  }

  /** For a card that has gone into a chain. Places that the user chose are kept if possible. */
  makeRoomFor(name: string) {
    const { nodes, edges } = this.editor.get();
    const wired = new Set(edges.flatMap(({ source, target }) => [source, target]));
    const others = nodes.filter(({ id }) => id !== name && wired.has(id));
    if (others.every(({ position }) => position.x % PITCH === 0)) this.arrange("settle");
    else this.separate(name);
  }

  /** Moves cards off each other, and says whether any had to move. */
  separate(fixed?: string): boolean {
    const { nodes } = this.editor.get();
    const places = separated(nodes, fixed);
    const moved = Object.keys(places).length > 0;
    if (moved) this.apply(places, "settle");
    return moved;
  }

  /** Right of all the cards, or below them once they fill a line. */
  freePlace(): Place {
    const { left, top, right, bottom } = union(this.editor.get().nodes.map(boxOf));
    const hasRoom = (right - left + PITCH) * UNWRAPPED_ZOOM < this.editor.root.clientWidth;
    return hasRoom ? [right - WIDTH + PITCH, top] : [left, bottom + 40];
  }

  /** The innermost open group whose frame a new card at this place would lie in. */
  groupAt([x, y]: Place): string {
    const spot = boxAround([x + PITCH / 2, y + 40]);
    const frames = framesOf(this.editor.get()).filter(({ box }) => overlap(box, spot));
    return frames.flatMap((frame) => ("group" in frame ? frame.group : []))[0] ?? "";
  }

  private apply(places: Record<string, Place>, command: string) {
    const moved = new Map(Object.entries(places));
    const nodes = this.editor.get().nodes.map((node) => {
      const place = moved.get(node.id);
      return place ? { ...node, position: { x: place[0], y: place[1] } } : node;
    });
    this.editor.set({ nodes });
    this.editor.run(command, { places });
  }
}
