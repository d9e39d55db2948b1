import { ViewportPortal } from "@xyflow/react";
import { Minimize2 } from "lucide-react";
import { useEditor, useEditorState } from "../editor";
import { IconButton } from "../parts/IconButton";
import type { Branch } from "../types";
import { framesOf } from "./frames";

/** A frame around each branch and each open group. */
export function FrameLayer() {
  const graph = useEditorState((state) => state.graph);
  const nodes = useEditorState((state) => state.nodes);
  return (
    <ViewportPortal>
      {framesOf({ graph, nodes }).map((frame, number) => {
        const { left, top, right, bottom } = frame.box;
        const style = { left, top, width: right - left, height: bottom - top };
        return "group" in frame ? (
          <div key={number} className="dl-group" data-group={frame.group} style={style}>
            <GroupHeading group={frame.group} />
          </div>
        ) : (
          <div key={number} className="dl-branch" style={style}>
            <BranchHeading {...frame} />
          </div>
        );
      })}
    </ViewportPortal>
  );
}

function BranchHeading({ choice, option }: Branch) {
  const card = useEditorState((state) => state.cards.get(choice));
  const stamp = useEditorState((state) => state.view?.stamp);
  const counted = card?.stamp === stamp && card?.taken;
  return (
    <>
      <span className="dl-clip">
        <span className="dl-choice">{choice}: </span>
        {option}
      </span>
      {counted && (
        <b>
          {counted[option] ?? 0} of {card.of}
        </b>
      )}
    </>
  );
}

function GroupHeading({ group }: { group: string }) {
  const editor = useEditor();
  const run = (command: string) => () => editor.run(command, { nodes: [`${group}/`] });
  return (
    <>
      <b className="dl-clip dl-spacer">{group.split("/").at(-1)}</b>
      <button type="button" className="dl-link nopan" onClick={run("ungroup")}>
        Ungroup
      </button>
      <IconButton
        label="Close the group"
        icon={Minimize2}
        className="nopan"
        onClick={run("toggle_group")}
      />
    </>
  );
}
