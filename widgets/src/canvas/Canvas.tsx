import { Background, ReactFlow, useNodesInitialized, useReactFlow } from "@xyflow/react";
import { useCallback, useEffect, useId, useMemo, useRef, useState } from "react";
import { useEditor, useEditorState } from "../editor";
import { useSize } from "../parts/hooks";
import { Arch } from "./Arch";
import { Branches } from "./Branches";
import { useGestures } from "./gestures";
import { FIT, WIDTH } from "./layout";
import { NodeCard } from "./NodeCard";

const NODE_TYPES = { card: NodeCard };
const EDGE_TYPES = { arch: Arch };
const ADD_TO_SELECTION = ["Control", "Meta"];
/** Below this zoom a thumbnail is a speck, and not worth computing. */
const THUMBNAIL_ZOOM = 0.25;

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
  const viewport = useViewportKeeping(size);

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
        <Branches />
      </ReactFlow>
    </div>
  );
}

/** Keeps the graph in view until the user pans or zooms, and notes which nodes are in sight. */
function useViewportKeeping({ width, height }: { width: number; height: number }) {
  const editor = useEditor();
  const flow = useReactFlow();
  const ready = useNodesInitialized();
  const graph = useEditorState((state) => state.graph);
  const refits = useEditorState((state) => state.refits);
  const fitted = useRef("");

  const look = useCallback(() => {
    const { x, y, zoom } = flow.getViewport();
    const seen = editor.get().nodes.filter(({ position, measured }) => {
      const [left, top] = [position.x * zoom + x, position.y * zoom + y];
      const bottom = top + (measured?.height ?? 0) * zoom;
      return left < width && left + WIDTH * zoom > 0 && top < height && bottom > 0;
    });
    editor.set({ inSight: zoom < THUMBNAIL_ZOOM ? [] : seen.map((node) => node.id) });
  }, [editor, flow, width, height]);

  useEffect(() => {
    if (!ready || !width || !graph) return;
    const occasion = `${refits} ${width} ${height}`;
    if (fitted.current !== occasion && !editor.steered) {
      flow.fitView({ ...FIT, minZoom: 0.4 }).then(look);
    } else {
      look();
    }
    fitted.current = occasion;
  }, [editor, flow, look, ready, graph, refits, width, height]);

  return {
    onMoveEnd: look,
    onMove: (event: unknown) => {
      editor.steered ||= !!event;
    },
  };
}
