/** Keeps the cards apart and in view. */

import { useNodesInitialized, useReactFlow } from "@xyflow/react";
import { useCallback, useEffect, useRef } from "react";
import { useEditor, useEditorState } from "../editor";
import { type Box, boxOf, overlap, union } from "./boxes";
import { FIT, type Size } from "./layout";

/** Below this zoom a thumbnail is a speck, and not worth computing. */
const THUMBNAIL_ZOOM = 0.25;
/** A graph whose names could not be read if it were shown whole is shown in part. */
const [LEAST_WHOLE_ZOOM, PARTIAL_ZOOM] = [0.36, 0.6];

/** `boxes` are those of the cards that are at rest. */
export function useViewportKeeping({ width, height }: Size, boxes: Box[]) {
  const editor = useEditor();
  const flow = useReactFlow();
  const ready = useNodesInitialized();
  const refits = useEditorState((state) => state.refits);
  const fitted = useRef("");

  const sight = useCallback((): Box => {
    const { x, y, zoom } = flow.getViewport();
    const [left, top] = [-x / zoom, -y / zoom];
    return { left, top, right: left + width / zoom, bottom: top + height / zoom };
  }, [flow, width, height]);

  const look = useCallback(() => {
    const seen = editor.get().nodes.filter((node) => overlap(boxOf(node), sight()));
    editor.set({ inSight: flow.getZoom() < THUMBNAIL_ZOOM ? [] : seen.map((node) => node.id) });
  }, [editor, flow, sight]);

  const revealSelection = useCallback(async () => {
    const chosen = editor.get().nodes.filter((node) => node.selected);
    const [box, seen] = [union(chosen.map(boxOf)), sight()];
    if (!chosen.length || JSON.stringify(union([box, seen])) === JSON.stringify(seen)) return;
    await flow.fitView({ ...FIT, nodes: chosen, maxZoom: flow.getZoom() });
  }, [editor, flow, sight]);

  useEffect(() => {
    if (!ready || !width || !boxes.length) return;
    // The command that made these boxes may still have to say which cards give way.
    const timer = setTimeout(async () => {
      if (editor.placing.separate()) return;
      const occasion = `${refits} ${width} ${height}`;
      if (fitted.current !== occasion) {
        fitted.current = occasion;
        const { left, top, right, bottom } = union(boxes);
        const whole = Math.min(width / (right - left), height / (bottom - top)) >= LEAST_WHOLE_ZOOM;
        const minZoom = whole ? 0.02 : PARTIAL_ZOOM;
        if (!editor.placing.steered) await flow.fitView({ ...FIT, minZoom });
        await revealSelection();
      }
      look();
    });
    return () => clearTimeout(timer);
  }, [editor, flow, look, revealSelection, ready, boxes, refits, width, height]);

  return {
    onMoveEnd: look,
    onMove: (event: unknown) => {
      editor.placing.steered ||= !!event;
    },
  };
}
