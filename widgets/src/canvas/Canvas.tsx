import { Background, ReactFlow, useUpdateNodeInternals, useViewport } from "@xyflow/react";
import { useEffect, useId, useLayoutEffect, useMemo, useState } from "react";
import { useEditor, useEditorState } from "../editor";
import { useSize } from "../parts/hooks";
import { type Box, boxOf } from "./boxes";
import { FrameLayer } from "./FrameLayer";
import { useGestures } from "./gestures";
import { NodeCard } from "./NodeCard";
import { COMPACT_ZOOM, useViewportKeeping } from "./viewport";
import { Obstacles, WirePath } from "./WirePath";

const NODE_TYPES = { card: NodeCard };
const EDGE_TYPES = { wire: WirePath };
const ADD_TO_SELECTION = ["Control", "Meta"];

export function Canvas() {
  const editor = useEditor();
  const nodes = useEditorState((state) => state.nodes);
  const edges = useEditorState((state) => state.edges);
  const aimedAt = useEditorState((state) => state.aimedAt);
  const shown = useMemo(
    () => edges.map((e) => (e.id === aimedAt ? { ...e, className: `${e.className} dl-aimed` } : e)),
    [edges, aimedAt],
  );
  const [ref, size] = useSize<HTMLDivElement>();
  const { drawing, handlers } = useGestures();
  // Wires do not dodge a card that is being dragged, so that it can be dropped on one.
  const resting = JSON.stringify(nodes.filter((node) => !node.dragging).map(boxOf));
  const boxes = useMemo((): Box[] => JSON.parse(resting), [resting]);
  const viewport = useViewportKeeping(size, boxes);

  // Until the editor is clicked, the wheel scrolls the notebook.
  const [focused, setFocused] = useState(false);
  useEffect(() => {
    const life = new AbortController();
    editor.root.addEventListener("focusin", () => setFocused(true), life);
    editor.root.addEventListener("focusout", () => setFocused(false), life);
    return () => life.abort();
  }, [editor]);

  return (
    <div ref={ref} className="dl-canvas" data-drawing={drawing}>
      <Obstacles value={boxes}>
        <ReactFlow
          id={useId().replace(/\W/g, "")}
          nodes={nodes}
          edges={shown}
          nodeTypes={NODE_TYPES}
          edgeTypes={EDGE_TYPES}
          minZoom={0.02}
          maxZoom={3}
          connectionRadius={14}
          reconnectRadius={9}
          deleteKeyCode={null}
          panActivationKeyCode={null}
          multiSelectionKeyCode={ADD_TO_SELECTION}
          zoomOnDoubleClick={false}
          zoomOnScroll={focused}
          preventScrolling={focused}
          connectOnClick={false}
          autoPanOnConnect={false}
          autoPanOnNodeDrag={false}
          autoPanOnNodeFocus={false}
          {...handlers}
          {...viewport}
        >
          <Background gap={20} />
          <FrameLayer />
          <ZoomForStyles />
        </ReactFlow>
      </Obstacles>
    </div>
  );
}

/** Lets the style sheet keep names and errors at a size that can be read. */
function ZoomForStyles() {
  const editor = useEditor();
  const { root } = editor;
  const zoom = Math.min(useViewport().zoom, 1);
  const isCompact = zoom < COMPACT_ZOOM;
  const remeasure = useUpdateNodeInternals();
  useLayoutEffect(() => {
    const canvas = root.querySelector<HTMLElement>(".dl-canvas");
    canvas?.style.setProperty("--zoom", zoom.toFixed(2));
  }, [root, zoom]);
  useLayoutEffect(() => {
    root.querySelector(".dl-canvas")?.setAttribute("data-compact", String(isCompact));
    remeasure(editor.get().nodes.map((node) => node.id)); // The ports have moved.
  }, [editor, root, remeasure, isCompact]);
  return null;
}
