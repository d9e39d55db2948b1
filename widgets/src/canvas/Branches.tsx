import { ViewportPortal } from "@xyflow/react";
import { useEditorState } from "../editor";
import { WIDTH } from "./layout";

/** A frame around the nodes of each branch, with the number of samples that took it. */
export function Branches() {
  const branches = useEditorState((state) => state.graph?.branches);
  const nodes = useEditorState((state) => state.nodes);
  const cards = useEditorState((state) => state.cards);
  const stamp = useEditorState((state) => state.view?.stamp);

  return (
    <ViewportPortal>
      {branches?.map(({ choice, option, nodes: names, depth }) => {
        const inside = nodes.filter((node) => names.includes(node.id));
        const margin = 8 + 7 * depth;
        const xs = inside.map((node) => node.position.x);
        const bottoms = inside.map((node) => node.position.y + (node.measured?.height ?? 0));
        const left = Math.min(...xs) - margin;
        const top = Math.min(...inside.map((node) => node.position.y)) - 20 * (depth + 1);
        const width = Math.max(...xs) + WIDTH + margin - left;
        const card = cards.get(choice);
        const counted = card?.stamp === stamp && card?.taken;
        return (
          <div
            key={`${choice} ${option}`}
            className="dl-branch"
            style={{ left, top, width, height: Math.max(...bottoms) + margin - top }}
          >
            <span className="dl-clip">
              {choice}: {option}
            </span>
            {counted && (
              <b>
                {counted[option] ?? 0} of {card.of}
              </b>
            )}
          </div>
        );
      })}
    </ViewportPortal>
  );
}
